#include "sessiond/triggers/field_values.h"

#include <cmath>
#include <cstring>

#include "lib/base/error.h"
#include "lib/ctf/write/metadata_writer.h"

namespace tracer::sessiond::triggers {
namespace {

using Json = nlohmann::ordered_json;

// Fewer bytes than the type has are its low ones.
template <typename Number>
Number number_in(std::string_view bytes) {
  Number number{};
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

// JSON has no number for the first two. The rest go by their shortest digits, or 0.1F would get 17.
template <typename Real>
Json json_of_real(Real real) {
  if (std::isnan(real)) return "NaN";
  if (std::isinf(real)) return real > 0 ? "Infinity" : "-Infinity";
  return Json::parse(fmt::format("{}", real));
}

Json json_of_element(const Field& field, std::string_view bytes) {
  if (field.type == TRACER_TYPE_F32) return json_of_real(number_in<float>(bytes));
  if (field.type == TRACER_TYPE_F64) return json_of_real(number_in<double>(bytes));
  const auto bits = number_in<uint64_t>(bytes);
  if (!field.is_signed()) return bits;
  const size_t unused = 64 - 8 * bytes.size();
  return static_cast<int64_t>(bits << unused) >> unused;
}

}  // namespace

std::vector<FieldValue> take_values(std::string_view& bytes, std::span<const Field> fields) {
  std::vector<FieldValue> values;
  values.reserve(fields.size());
  for (const Field& field : fields) {
    ring::RecordShape shape;
    ctf::extend_shape(shape, field);
    const size_t size = shape.measure(bytes);
    if (size > bytes.size()) fail("a record is cut short");
    std::string_view value = bytes.substr(0, size);
    bytes.remove_prefix(size);
    if (field.shape == TRACER_SHAPE_STRING) value.remove_suffix(1);
    if (field.shape == TRACER_SHAPE_SEQUENCE) value.remove_prefix(sizeof(uint32_t));
    values.push_back({&field, value});
  }
  return values;
}

Json json_of(const FieldValue& value, std::optional<uint64_t> index) {
  const Field& field = *value.field;
  const size_t size = field.element_size();
  const std::string_view bytes =
      field.type == TRACER_TYPE_CHAR ? value.bytes.substr(0, value.bytes.find('\0')) : value.bytes;
  if (index) {
    if (field.shape == TRACER_SHAPE_SCALAR || *index >= bytes.size() / size) return nullptr;
    return json_of_element(field, bytes.substr(*index * size, size));
  }
  if (field.shape == TRACER_SHAPE_SCALAR && !bytes.empty()) return json_of_element(field, bytes);
  if (field.type == TRACER_TYPE_CHAR) return std::string(bytes);
  Json list = Json::array();
  for (size_t at = 0; at < bytes.size(); at += size)
    list.push_back(json_of_element(field, bytes.substr(at, size)));
  return list;
}

}  // namespace tracer::sessiond::triggers
