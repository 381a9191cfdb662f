#pragma once

#include "lib/ctf/ctf2/properties.h"

namespace tracer::ctf {

// Turns CTF 2's field classes into types, and keeps their aliases.
class FieldClasses : public TypeMaker {
 public:
  explicit FieldClasses(Metadata& metadata)
      : TypeMaker(metadata, [](const std::string& reason) { throw Error(reason); }),
        metadata_(metadata) {}

  TypePointer read(const Properties::Json& field_class, uint32_t depth = 1);
  void add_alias(const Properties& fragment);

 private:
  Type bytes(const Properties& given, bool is_text);
  Type fixed_length(const Properties& given, std::string_view name);
  Type compound(const Properties& given, std::string_view name, uint32_t depth);
  void set_length(Type& list, const Properties& given, bool is_dynamic);
  Location read_location(const Properties::Json& location);

  Metadata& metadata_;
  std::map<std::string, TypePointer> aliases_;
};

}  // namespace tracer::ctf
