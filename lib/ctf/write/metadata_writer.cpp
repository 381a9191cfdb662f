#include "lib/ctf/write/metadata_writer.h"

#include <fmt/format.h>

#include <cctype>
#include <set>
#include <utility>

namespace tracer::ctf {
namespace {

std::string escaped_name(std::string_view name) {
  std::string plain;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    plain += isalnum(byte) != 0 || byte == '_' ? std::string(1, character)
                                               : fmt::format("_{:02x}", byte);
  }
  return plain;
}

// The names in one structure. Babeltrace compares each with the earlier ones after those have
// lost their underscore, so it refuses the whole trace if the field "a" follows the field "_a".
class Names {
 public:
  // In the fields' order.
  std::string for_field(std::string_view name) {
    std::string plain = escaped_name(name);
    while (clashes_with_earlier(plain)) plain += '_';
    return take(plain);
  }

  // After all fields, so that it is the length that gives way, wherever it stands.
  std::string for_length(const std::string& sequence) {
    std::string plain = escaped_name("_" + sequence + "_length");
    while (clashes_with_earlier(plain) || taken_.contains(plain.substr(1))) plain += '_';
    return take(plain);
  }

 private:
  [[nodiscard]] bool clashes_with_earlier(const std::string& plain) const {
    return taken_.contains(plain) || taken_.contains("_" + plain);
  }

  std::string take(const std::string& plain) { return *taken_.insert(plain).first; }

  std::set<std::string> taken_;
};

}  // namespace

std::vector<NamedField> name_fields(const std::vector<Field>& fields) {
  Names names;
  std::vector<NamedField> named;
  named.reserve(fields.size());
  for (const Field& field : fields) named.push_back({field, names.for_field(field.name)});
  for (auto& [field, name, length_name] : named) {
    if (field.shape == TRACER_SHAPE_SEQUENCE) length_name = names.for_length(field.name);
  }
  return named;
}

bool is_hexadecimal(const Field& field) {
  return field.type == TRACER_TYPE_HEX || field.type == TRACER_TYPE_POINTER ||
         field.type == TRACER_TYPE_BYTE;
}

std::string uuid_text(const Uuid& uuid) {
  std::string text = fmt::format("{:02x}", fmt::join(uuid, ""));
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  return text;
}

void extend_shape(ring::RecordShape& shape, const Field& field) {
  if (field.shape == TRACER_SHAPE_SCALAR) {
    shape.trailing += field.element_size();
  } else if (field.shape == TRACER_SHAPE_ARRAY) {
    shape.trailing += field.element_size() * field.length;
  } else if (field.shape == TRACER_SHAPE_STRING) {
    shape.steps.push_back({std::exchange(shape.trailing, 0), 0});
  } else {
    shape.trailing += sizeof(uint32_t);
    shape.steps.push_back({std::exchange(shape.trailing, 0), field.element_size()});
  }
}

ring::RecordShape shape_of(uint32_t id, const std::vector<Field>& contexts, const Schema& schema) {
  ring::RecordShape shape{id, {}, 0};
  for (const auto* fields : {&contexts, &schema.fields}) {
    for (const Field& field : *fields) extend_shape(shape, field);
  }
  return shape;
}

}  // namespace tracer::ctf
