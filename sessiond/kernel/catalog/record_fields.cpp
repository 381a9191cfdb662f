#include "sessiond/kernel/catalog/record_fields.h"

#include <algorithm>
#include <array>
#include <bit>

#include "lib/base/text.h"
#include "sessiond/kernel/model/arithmetic.h"

namespace tracer::sessiond::kernel {
namespace {

bool is_named_like_address(std::string_view name) {
  constexpr std::array patterns{"*addr",    "*address", "addr_*", "ip",       "*_ip",  "rip",
                                "*_rip",    "caller*",  "func",   "*ptr",     "brk",   "gpa",
                                "function", "gva",      "hva",    "vm_start", "vm_end"};
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return glob_matches(pattern, name); });
}

Expression address_at(uint32_t offset) { return {Expression::Kind::context_address, offset}; }

Expression value_at(uint32_t offset, uint8_t size, bool is_signed = false) {
  if (offset % size == 0) return Expression::context(offset, size, is_signed);
  return address_at(0).load(offset, size, is_signed);
}

FieldAndSource describe_scalar(const Btf& btf, const FormatField& field) {
  const auto size = static_cast<uint8_t>(field.size);
  const bool is_pointer = size == 8 && (field.is_printed_as_pointer ||
                                        btf.scalar(field.type).value_or(Scalar{}).is_pointer);
  const tracer_type type = field.type == "bool" && size == 1
                               ? TRACER_TYPE_BOOLEAN
                               : scalar_type({size, field.is_signed, is_pointer}, field.name);
  return {{field.name, type}, {value_at(field.offset, size, field.is_signed)}};
}

// Elements that are not scalars are recorded as their bytes.
tracer_type element_type(const Btf& btf, const FormatField& field) {
  if (field.type == "char" || field.type == "const char") return TRACER_TYPE_CHAR;
  const std::optional<Scalar> element = btf.scalar(field.type);
  return element ? scalar_type(*element, field.name) : TRACER_TYPE_BYTE;
}

FieldAndSource describe_array(const Btf& btf, const FormatField& field) {
  Field array{field.name, element_type(btf, field), TRACER_SHAPE_ARRAY};
  if (field.size % array.element_size() != 0) array.type = TRACER_TYPE_BYTE;
  array.length = field.size / array.element_size();
  return {array, {address_at(field.offset)}};
}

FieldAndSource describe_dynamic(const Btf& btf, const FormatField& field) {
  const bool is_relative = field.storage == FormatField::Storage::rel_loc;
  const Expression location = value_at(field.offset, 4);
  const Expression address =
      address_at(is_relative ? field.offset + field.size : 0) + (location & 0xffff);
  const Expression size = location >> 16;

  const Field sequence{field.name, element_type(btf, field), TRACER_SHAPE_SEQUENCE};
  if (sequence.type == TRACER_TYPE_CHAR) {
    return {Field::string(field.name), {address}};
  }
  return {sequence, {address, size >> std::countr_zero(sequence.element_size())}};
}

}  // namespace

tracer_type scalar_type(const Scalar& scalar, std::string_view name) {
  if (scalar.is_pointer) return TRACER_TYPE_POINTER;
  if (scalar.size == 8 && is_named_like_address(name)) return TRACER_TYPE_HEX;
  const int smallest = scalar.is_signed ? TRACER_TYPE_I8 : TRACER_TYPE_U8;
  return static_cast<tracer_type>(smallest + std::countr_zero(scalar.size));
}

FieldAndSource describe_record_field(const Btf& btf, const FormatField& field) {
  using enum FormatField::Storage;
  if (field.storage == data_loc || field.storage == rel_loc) return describe_dynamic(btf, field);
  if (field.storage == scalar && field.size <= 8 && std::has_single_bit(field.size)) {
    return describe_scalar(btf, field);
  }
  return describe_array(btf, field);
}

Event describe_record(const Btf& btf, std::string name, Tracepoint hook, const Format& format) {
  Schema schema{std::move(name), {}};
  Site site{std::move(hook), {}};
  for (const FormatField& declared : format.fields) {
    // A flexible array, whose length the record does not tell.
    if (declared.size == 0) continue;
    auto [field, source] = describe_record_field(btf, declared);
    schema.fields.push_back(std::move(field));
    site.sources.push_back(std::move(source));
  }
  return {std::move(schema), {std::move(site)}};
}

}  // namespace tracer::sessiond::kernel
