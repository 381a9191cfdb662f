#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "lib/schema/schema.h"

namespace tracer::sessiond {

// One copy of each event type that any application has declared, so that its address names it.
class SchemaStore {
 public:
  // Throws if the schema is bad, or if this user has declared too many different ones.
  const Schema* intern(std::string_view encoded, uint32_t uid);

 private:
  std::unordered_map<std::string, Schema> schemas_;
  std::map<uint32_t, uint64_t> bytes_by_user_;
};

}  // namespace tracer::sessiond
