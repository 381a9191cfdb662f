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

void append_integer(TextBuffer& out, const Value& value) {
  const ctf::Type& type = *value.node->type;
  const std::string* label = type.label_of(value.bits);
  if (label != nullptr) {
    append_printable(out, *label);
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
  if (label != nullptr) out << ')';
}

}  // namespace

void append_readable(TextBuffer& out, const Value& value) {
  const ctf::Node& node = *value.node;
  if (node.kind == ctf::Kind::integer) return append_integer(out, value);
  if (node.kind == ctf::Kind::real) return append_real(out, value);
  if (node.is_text) return append_quoted(out, value.text());
  std::string_view separator;
  out << (node.is_list() ? '[' : '{');
  for (const Value& child : value.children()) {
    out << std::exchange(separator, ", ");
    if (!node.is_list()) out << child.name() << " = ";
    append_readable(out, child);
  }
  out << (node.is_list() ? ']' : '}');
}

// The metadata's grammar leaves a field's name nothing that needs an escape.
void write_members(JsonWriter& json, ctf::Siblings members) {
  for (const Value& member : members) write_value(json.plain_key(member.name()), member);
}

void write_value(JsonWriter& json, const Value& value) {
  const ctf::Node& node = *value.node;
  if (node.kind == ctf::Kind::integer) {
    append_decimal(json.next(), value);
  } else if (node.is_text) {
    json.value(value.text());
  } else if (node.kind == ctf::Kind::variant) {
    write_value(json, *value.children().first);
  } else if (node.kind == ctf::Kind::real) {
    if (std::isfinite(value.real())) return append_real(json.next(), value);
    json.value(std::isnan(value.real()) ? "nan" : value.real() < 0 ? "-inf" : "inf");
  } else if (node.kind == ctf::Kind::structure) {
    json.object([&] { write_members(json, value.children()); });
  } else {
    json.array(value.children(), [&](const Value& element) { write_value(json, element); });
  }
}

void append_json(TextBuffer& out, const Value& value) {
  JsonWriter json(out);
  write_value(json, value);
}

}  // namespace tracer::output
