#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <span>

#include "lib/schema/schema.h"

namespace tracer::sessiond::triggers {

// A field's elements, without a sequence's count or a string's NUL.
struct FieldValue {
  const Field* field;
  std::string_view bytes;
};

// Takes the fields from the start of `bytes`. Applications wrote them, so no size is believed: one
// that runs past the end throws an Error.
std::vector<FieldValue> take_values(std::string_view& bytes, std::span<const Field> fields);

// All of it, or the element at `index`, which is null if there is none.
nlohmann::ordered_json json_of(const FieldValue& value, std::optional<uint64_t> index);

}  // namespace tracer::sessiond::triggers
