#include "sessiond/apps/schema_store.h"

#include "lib/base/error.h"
#include "lib/base/units.h"

namespace tracer::sessiond {
namespace {

// Its text is held twice, as the key and in the names.
uint64_t memory_of(const Schema& schema, size_t encoded_size) {
  uint64_t bytes = 2 * encoded_size + sizeof(std::string) + sizeof schema;
  for (const Field& field : schema.fields) {
    bytes += sizeof field + field.labels.capacity() * sizeof(Label);
  }
  return bytes;
}

}  // namespace

const Schema* SchemaStore::intern(std::string_view encoded, uint32_t uid) {
  constexpr uint64_t quota = 64 * mebibyte;
  std::string key(encoded);
  if (const auto known = schemas_.find(key); known != schemas_.end()) return &known->second;
  Schema schema = Schema::decode(encoded);
  uint64_t& used = bytes_by_user_[uid];
  if (used > quota) {
    fail("user {} has declared over {} of event types; restart the daemon", uid,
         format_size(quota));
  }
  used += memory_of(schema, encoded.size());
  return &schemas_.emplace(std::move(key), std::move(schema)).first->second;
}

}  // namespace tracer::sessiond
