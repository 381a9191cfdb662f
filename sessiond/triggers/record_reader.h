#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/schema/schema.h"

namespace tracer::sessiond::triggers {

// Walks a batch of records. Applications wrote them, so no size is believed: whatever runs past
// the end throws an Error.
class RecordReader {
 public:
  struct Header {
    uint32_t id;
    uint64_t time_ns;
  };
  // A field's elements, without a sequence's count or a string's NUL.
  struct Value {
    const Field* field;
    std::string_view bytes;
  };

  RecordReader(std::string_view records, uint64_t first_time) : rest_(records), time_(first_time) {}

  Header read_header();
  std::vector<Value> read_values(std::span<const Field> fields);

 private:
  std::string_view take(uint64_t size);
  template <typename Number>
  Number take_number();
  std::string_view take_value(const Field& field);

  std::string_view rest_;
  uint64_t time_;
};

// As JSON: all of it, or the element at `index`, which is null if there is none.
std::string format_value(const RecordReader::Value& value, std::optional<uint64_t> index);

}  // namespace tracer::sessiond::triggers
