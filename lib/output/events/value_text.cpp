#include "lib/output/events/value_text.h"

#include <cmath>
#include <utility>

namespace tracer::output {
namespace {

using ctf::Value;

void append_decimal(TextBuffer& out, const Value& value) {
  value.node->is_signed ? out.number(value.integer()) : out.number(value.bits);
}

void append_real(TextBuffer& out, const Value& value) {
  value.node->size == 32 ? out.number(static_cast<float>(value.real())) : out.number(value.real());
}

void append_boolean(TextBuffer& out, const Value& value) {
  out << (value.bits != 0 ? "true" : "false");
}

void append_integer(TextBuffer& out, const Value& value) {
  const ctf::Type& type = *value.node->type;
  if (type.form == ctf::Form::boolean) return append_boolean(out, value);
  const std::string label = type.labels.empty() ? "" : type.label_of(value.bits);
  if (!label.empty()) {
    append_printable(out, label);
    out << '(';
  }
  if (type.base == 10) {
    append_decimal(out, value);
  } else {
    (out << (type.base == 16  ? "0x"
             : type.base == 8 ? "0"
                              : "0b"))
        .number(value.bits & UINT64_MAX >> (64 - type.size), type.base);
  }
  if (!label.empty()) out << ')';
}

void write_integer(JsonWriter& json, const Value& value, Integers integers) {
  constexpr uint64_t max_exact = uint64_t{1} << 53U;
  const ctf::Node& node = *value.node;
  if (node.type->form == ctf::Form::boolean) return append_boolean(json.next(), value);
  if (integers == Integers::as_numbers) return append_decimal(json.next(), value);
  TextBuffer& out = json.next();
  if (node.size == 64 && node.type->base == 16) {
    (out << "\"0x").number(value.bits, 16) << '"';
  } else if ((node.is_signed && value.integer() < 0 ? -value.bits : value.bits) > max_exact) {
    append_decimal(out << '"', value);
    out << '"';
  } else {
    append_decimal(out, value);
  }
}

}  // namespace

void append_readable(TextBuffer& out, const Value& value) {
  const ctf::Node& node = *value.node;
  if (node.kind == ctf::Kind::integer) return append_integer(out, value);
  if (node.kind == ctf::Kind::real) return append_real(out, value);
  if (node.is_text) return append_quoted(out, value.text());
  if (node.is_optional()) {
    return value.bits != 0 ? append_readable(out, *value.children().first) : void(out << "none");
  }
  std::string_view separator;
  out << (node.is_list() ? '[' : '{');
  for (const Value& child : value.children()) {
    out << std::exchange(separator, ", ");
    if (!node.is_list()) {
      append_printable(out, child.name());
      out << " = ";
    }
    append_readable(out, child);
  }
  out << (node.is_list() ? ']' : '}');
}

void write_members(JsonWriter& json, ctf::Siblings members, Integers integers) {
  for (const Value& member : members) {
    write_value(
        member.node->has_plain_name ? json.plain_key(member.name()) : json.key(member.name()),
        member, integers);
  }
}

void write_value(JsonWriter& json, const Value& value, Integers integers) {
  const ctf::Node& node = *value.node;
  if (node.kind == ctf::Kind::integer) {
    write_integer(json, value, integers);
  } else if (node.is_text) {
    json.value(value.text());
  } else if (node.kind == ctf::Kind::variant) {
    value.bits != 0 ? write_value(json, *value.children().first, integers)
                    : json.value(std::nullopt);
  } else if (node.kind == ctf::Kind::real) {
    if (std::isfinite(value.real())) return append_real(json.next(), value);
    json.value(std::isnan(value.real()) ? "nan" : value.real() < 0 ? "-inf" : "inf");
  } else if (node.kind == ctf::Kind::structure) {
    json.object([&] { write_members(json, value.children(), integers); });
  } else {
    json.array(value.children(),
               [&](const Value& element) { write_value(json, element, integers); });
  }
}

void append_json(TextBuffer& out, const Value& value) {
  JsonWriter json(out);
  write_value(json, value);
}

}  // namespace tracer::output
