#include "lib/ctf/read/decoder.h"

#include <bit>
#include <boost/nowide/utf/convert.hpp>
#include <cmath>
#include <cstring>

namespace tracer::ctf {
namespace {

constexpr const char* too_many_values = "it has over 1048576 values";
static_assert(max_values == 1048576);

uint64_t as_double(const Type& type, uint64_t bits) {
  if (type.size == 64 && type.exponent_bits == 11) return bits;
  if (type.size == 32 && type.exponent_bits == 8)
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(bits))});
  const int fraction_bits = type.size - type.exponent_bits - 1;
  const int largest = (1 << type.exponent_bits) - 1;
  const auto exponent = static_cast<int>(bits >> fraction_bits & largest);
  const uint64_t one = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (one - 1);
  double value = std::ldexp(static_cast<double>(exponent == 0 ? 2 * fraction : one + fraction),
                            exponent - largest / 2 - fraction_bits);
  if (exponent == largest) value = fraction == 0 ? INFINITY : NAN;
  return std::bit_cast<uint64_t>(bits >> (type.size - 1) != 0 ? -value : value);
}

uint64_t with_sign(uint64_t bits, unsigned size, bool is_signed) {
  const unsigned spare = 64 - size;
  return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(bits << spare) >> spare) : bits;
}

// Up to its first NUL.
template <typename Unit>
std::string to_utf8(std::string_view bytes, bool is_big_endian) {
  std::basic_string<Unit> units;
  for (size_t at = 0; at + sizeof(Unit) <= bytes.size(); at += sizeof(Unit)) {
    const uint32_t unit = load_unaligned<Unit>(&bytes[at]);
    if (unit == 0) break;
    units += static_cast<Unit>(is_big_endian ? __builtin_bswap32(unit) >> (32 - 8 * sizeof(Unit))
                                             : unit);
  }
  return boost::nowide::utf::convert_string<char>(units.data(), units.data() + units.size());
}

}  // namespace

[[gnu::always_inline]] inline bool Decoder::read_bits(const Node& node, uint64_t& value) {
  if (!step(node.alignment, node.size)) return false;
  const uint64_t start = position - node.size;
  const char* bytes = packet + start / 8;
  const unsigned shift = start % 8;
  // The field is brought to the top of the word, and from there down with or without its sign.
  auto word = load_unaligned<uint64_t>(bytes);
  const uint64_t ninth = shift + node.size > 64 ? static_cast<uint8_t>(bytes[8]) : 0;
  const unsigned spare = 64 - node.size;
  if (node.is_big_endian) {
    word = __builtin_bswap64(word) << shift | ninth >> (8 - shift);
  } else {
    word = (word >> shift | ninth << 1U << (63 - shift)) << spare;
  }
  value =
      node.is_signed ? static_cast<uint64_t>(static_cast<int64_t>(word) >> spare) : word >> spare;
  return true;
}

bool Decoder::read_unusual_number(const Node& node, uint64_t& value, unsigned& size) {
  if (node.type->form != Form::variable_length) {
    if (!read_bits(node, value)) return false;
    if (node.type->has_reversed_bits) {
      uint64_t reversed = 0;
      for (unsigned bit = 0; bit < size; ++bit) reversed = reversed << 1U | (value >> bit & 1U);
      value = with_sign(reversed, size, node.is_signed);
    }
    if (node.type->form == Form::boolean) value = value != 0 ? 1 : 0;
    return true;
  }
  value = size = 0;
  for (uint64_t byte = 0x80; byte >= 0x80; size = std::min(size + 7, 64U)) {
    if (!step(8, 8)) return false;
    byte = static_cast<uint8_t>(packet[position / 8 - 1]);
    if (size < 64) value |= (byte & 0x7f) << size;
    // What lies above the 64th bit may only repeat the sign.
    const unsigned used = 64 - size;
    const uint64_t sign = node.is_signed && value >> 63U != 0 ? 0x7f : 0;
    if (used < 7 && ((byte ^ sign) & 0x7f) >> used != 0) return refuse("a number has over 64 bits");
  }
  value = with_sign(value, size, node.is_signed);
  return true;
}

[[gnu::always_inline]] inline bool Decoder::read_number(const Node& node, uint64_t& value) {
  unsigned size = node.size;
  if (!(node.is_unusual ? read_unusual_number(node, value, size) : read_bits(node, value)))
    return false;
  if (node.slot != slot::none) slots[node.slot] = value;
  if (node.sets_clock) set_clock(value, size);
  return true;
}

bool Decoder::read_wide_string(const Node& node, std::string_view& text) {
  const size_t unit = node.type->code_unit;
  if (!step(8, 0)) return false;
  const char* start = packet + position / 8;
  for (const char* next = start; step(1, 8 * unit); next += unit) {
    text = {start, next};
    if (std::string_view(next, unit).find_first_not_of('\0') == std::string_view::npos) return true;
  }
  return refuse("a string runs past the packet's end");
}

[[gnu::always_inline]] inline bool Decoder::read_string(std::string_view& text) {
  if (!step(8, 0)) return false;
  const char* start = packet + position / 8;
  const auto* nul = static_cast<const char*>(std::memchr(start, 0, (end - position) / 8));
  if (nul == nullptr) return refuse("a string runs past the packet's end");
  text = {start, nul};
  position += 8 * (text.size() + 1);
  return true;
}

const Node* Decoder::choose(const Node& variant) {
  for (const Node::Choice& choice : variant.choices) {
    if (variant.tag->covers(*choice.tags, slots[variant.source]))
      return &variant.children[choice.child];
  }
  if (!variant.is_optional()) refuse("a variant's tag selects nothing");
  return nullptr;
}

bool Decoder::skip_list(const Node& list) {
  const Node& element = list.children.front();
  const uint64_t length = length_of(list);
  if (!step(list.alignment, 0)) return false;
  if (length == 0) return true;
  if (element.fixed_bits != Node::varies) {
    const uint64_t pitch =
        (element.fixed_bits + element.alignment - 1) & -uint64_t{element.alignment};
    uint64_t bits = 0;
    if (__builtin_mul_overflow(length - 1, pitch, &bits) || bits > end)
      return refuse("an array runs past the packet's end");
    return step(1, bits + element.fixed_bits);
  }
  if (!spend(length)) return false;
  for (uint64_t index = 0; index < length; ++index) {
    if (!skip_varying(element)) return false;
  }
  return true;
}

bool Decoder::skip_varying(const Node& node) {
  std::string_view text;
  if (node.kind == Kind::structure) {
    if (!spend(node.strides.size()) || !step(node.alignment, 0)) return false;
    for (const Node::Stride& stride : node.strides) {
      if (!step(stride.alignment, stride.bits)) return false;
      if (stride.child == UINT32_MAX) continue;
      const Node& child = node.children[stride.child];
      const bool is_string = child.kind == Kind::string && !child.is_unusual;
      if (!(is_string ? read_string(text) : skip_varying(child))) return false;
    }
    return true;
  }
  if (node.kind == Kind::variant) {
    if (!spend(1 + node.choices.size() / 16)) return false;
    const Node* chosen = choose(node);
    return chosen != nullptr ? skip(*chosen) : node.is_optional();
  }
  uint64_t value = 0;
  if (node.kind == Kind::integer) return read_number(node, value);
  if (node.kind != Kind::string) return skip_list(node);
  return node.is_unusual ? read_wide_string(node, text) : read_string(text);
}

bool Decoder::decode_flat(const Node& structure, std::vector<Value>& values) {
  if (values.size() + structure.children.size() > max_values) return refuse(too_many_values);
  if (!spend(structure.flat_steps) || !step(structure.alignment, structure.fixed_bits))
    return false;
  const char* start = packet + (position - structure.fixed_bits) / 8;
  for (const Node& member : structure.children) {
    values.emplace_back(
        &member, member.is_text ? flat_text(member, start).size() : flat_integer(member, start),
        start + member.flat_offset, 1);
  }
  return true;
}

bool Decoder::decode_one_by_one(const Node& structure, std::vector<Value>& values) {
  if (!step(structure.alignment, 0)) return false;
  for (const Node& member : structure.children) {
    if (!decode(member, values)) return false;
  }
  return true;
}

bool Decoder::decode_elements(const Node& element, uint64_t count, std::vector<Value>& values) {
  const bool is_plain = element.kind == Kind::integer && element.fixed_bits != Node::varies &&
                        !element.is_big_endian && !element.is_unusual && element.alignment >= 8 &&
                        element.size % element.alignment == 0;
  if (!is_plain || count > max_values - values.size()) {
    for (; count != 0; --count) {
      if (!decode(element, values)) return false;
    }
    return true;
  }
  if (!spend(count * element.steps) || !step(element.alignment, count * element.size)) return false;
  for (const char* at = packet + (position - count * element.size) / 8; count != 0;
       --count, at += element.size / 8)
    values.emplace_back(&element, flat_integer(element, at), nullptr, 1);
  return true;
}

bool Decoder::decode_text(const Node& node, Value& value) {
  std::string_view text;
  if (node.kind == Kind::string) {
    if (!(node.is_unusual ? read_wide_string(node, text) : read_string(text))) return false;
  } else {
    if (!skip_list(node)) return false;
    text = {packet + position / 8 - length_of(node), length_of(node)};
    if (!node.is_unusual) text = text.substr(0, text.find('\0'));
  }
  if (node.is_unusual) {
    const auto convert = node.type->code_unit == 2 ? to_utf8<char16_t> : to_utf8<char32_t>;
    text = texts.emplace_back(convert(text, node.is_big_endian));
  }
  value.bytes = text.data();
  value.bits = text.size();
  return true;
}

bool Decoder::decode(const Node& node, std::vector<Value>& values) {
  const size_t place = values.size();
  if (place == max_values) return refuse(too_many_values);
  if (!spend(node.steps)) return false;
  Value& value = values.emplace_back(&node, 0, nullptr, 1);
  if (node.kind == Kind::integer) return read_number(node, value.bits);
  if (node.kind == Kind::real) {
    if (!read_number(node, value.bits)) return false;
    value.bits = as_double(*node.type, value.bits);
    return true;
  }
  if (node.is_text) return decode_text(node, value);

  bool fits = true;
  if (node.kind == Kind::structure) {
    value.bits = node.children.size();
    fits = decode_members(node, values);
  } else if (node.kind == Kind::variant) {
    if (!spend(1 + node.choices.size() / 16)) return false;
    const Node* chosen = choose(node);
    value.bits = chosen != nullptr ? 1 : 0;
    fits = chosen != nullptr ? decode(*chosen, values) : node.is_optional();
  } else {
    const uint64_t length = value.bits = length_of(node);
    fits = step(node.alignment, 0) && decode_elements(node.children.front(), length, values);
  }
  values[place].extent = values.size() - place;
  return fits;
}

}  // namespace tracer::ctf
