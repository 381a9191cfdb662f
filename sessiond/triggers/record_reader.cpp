#include "sessiond/triggers/record_reader.h"

#include <tracer/abi/record.h>

#include <cmath>
#include <cstring>

#include "lib/base/error.h"
#include "sessiond/triggers/match.h"

namespace tracer::sessiond::triggers {
namespace {

// Fewer bytes than the type has are its low ones.
template <typename Number>
Number number_in(std::string_view bytes) {
  Number number{};
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

// JSON has no number for these.
template <typename Real>
std::string format_real(Real real) {
  if (std::isnan(real)) return R"("NaN")";
  if (std::isinf(real)) return real > 0 ? R"("Infinity")" : R"("-Infinity")";
  return fmt::format("{}", real);
}

std::string format_element(const Field& field, std::string_view bytes) {
  if (field.type == TRACER_TYPE_F32) return format_real(number_in<float>(bytes));
  if (field.type == TRACER_TYPE_F64) return format_real(number_in<double>(bytes));
  const auto bits = number_in<uint64_t>(bytes);
  if (!field.is_signed()) return std::to_string(bits);
  const size_t unused = 64 - 8 * bytes.size();
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace

std::string_view RecordReader::take(uint64_t size) {
  if (size > rest_.size()) fail("a record is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

template <typename Number>
Number RecordReader::take_number() {
  return number_in<Number>(take(sizeof(Number)));
}

RecordReader::Header RecordReader::read_header() {
  constexpr uint64_t time_mask = (uint64_t{1} << TRACER_TIME_BITS) - 1;
  const auto word = take_number<uint32_t>();
  const uint32_t low = word & TRACER_EXTENDED;
  const uint32_t high = word >> TRACER_ID_BITS;
  if (low == TRACER_EXTENDED) return {high, time_ = take_number<uint64_t>()};
  return {low, time_ += (high - time_) & time_mask};
}

std::string_view RecordReader::take_value(const Field& field) {
  if (field.shape == TRACER_SHAPE_STRING) {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }
  uint64_t elements = field.shape == TRACER_SHAPE_ARRAY ? field.length : 1;
  if (field.shape == TRACER_SHAPE_SEQUENCE) elements = take_number<uint32_t>();
  return take(elements * field.element_size());
}

std::vector<RecordReader::Value> RecordReader::read_values(std::span<const Field> fields) {
  std::vector<Value> values;
  values.reserve(fields.size());
  for (const Field& field : fields) values.push_back({&field, take_value(field)});
  return values;
}

std::string format_value(const RecordReader::Value& value, std::optional<uint64_t> index) {
  const Field& field = *value.field;
  const size_t size = field.element_size();
  const std::string_view bytes =
      field.type == TRACER_TYPE_CHAR ? value.bytes.substr(0, value.bytes.find('\0')) : value.bytes;
  if (index) {
    if (field.shape == TRACER_SHAPE_SCALAR || *index >= bytes.size() / size) return "null";
    return format_element(field, bytes.substr(*index * size, size));
  }
  if (field.shape == TRACER_SHAPE_SCALAR && !bytes.empty()) return format_element(field, bytes);
  if (field.type == TRACER_TYPE_CHAR) return json_string(bytes);
  std::string list = "[";
  for (size_t at = 0; at < bytes.size(); at += size) {
    list += (at == 0 ? "" : ",") + format_element(field, bytes.substr(at, size));
  }
  return list + "]";
}

}  // namespace tracer::sessiond::triggers
