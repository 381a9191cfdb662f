#include "lib/ctf/read/decoder.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "lib/base/memory.h"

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

// Up to its first NUL. It is mostly a thread's name, for which a call to memchr costs too much.
uint64_t length_of_text(const char* bytes, uint64_t room) {
  for (uint64_t at = 0; at < room; at += 8) {
    const auto word = load_unaligned<uint64_t>(bytes + at);
    const uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
    if (zeros != 0) return std::min(room, at + std::countr_zero(zeros) / 8);
  }
  return room;
}

}  // namespace

[[gnu::always_inline]] inline bool Decoder::read_number(const Node& node, uint64_t& value) {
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
  if (node.slot != slot::none) slots[node.slot] = value;
  if (node.sets_clock) set_clock(value, node.size);
  return true;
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
  if (!spend(1 + variant.choices.size() / 16)) return nullptr;
  for (const Node::Choice& choice : variant.choices) {
    if (variant.tag->covers(*choice.tags, slots[variant.source]))
      return &variant.children[choice.child];
  }
  refuse("a variant's tag selects nothing");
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
      if (!(child.kind == Kind::string ? read_string(text) : skip_varying(child))) return false;
    }
    return true;
  }
  if (node.kind == Kind::variant) {
    const Node* chosen = choose(node);
    return chosen != nullptr && skip(*chosen);
  }
  uint64_t value = 0;
  if (node.kind == Kind::integer) return read_number(node, value);
  return node.kind == Kind::string ? read_string(text) : skip_list(node);
}

bool Decoder::decode_flat(const Node& structure, std::vector<Value>& values) {
  if (values.size() + structure.children.size() > max_values) return refuse(too_many_values);
  if (!spend(structure.flat_steps) || !step(structure.alignment, structure.fixed_bits))
    return false;
  const char* start = packet + (position - structure.fixed_bits) / 8;
  for (const Node& member : structure.children) {
    const char* bytes = start + member.flat_offset;
    uint64_t bits = 0;
    if (member.is_text) {
      bits = length_of_text(bytes, member.length);
    } else {
      const unsigned spare = 64 - member.size;
      bits = load_unaligned<uint64_t>(bytes) << spare;
      bits = member.is_signed ? static_cast<uint64_t>(static_cast<int64_t>(bits) >> spare)
                              : bits >> spare;
    }
    values.emplace_back(&member, bits, bytes, 1);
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
  if (node.is_text) {
    std::string_view text;
    if (node.kind == Kind::string ? !read_string(text) : !skip_list(node)) return false;
    if (node.kind != Kind::string) {
      text = {packet + position / 8 - length_of(node), length_of(node)};
      text = text.substr(0, text.find('\0'));
    }
    value.bytes = text.data();
    value.bits = text.size();
    return true;
  }

  bool fits = true;
  if (node.kind == Kind::structure) {
    value.bits = node.children.size();
    fits = decode_members(node, values);
  } else if (node.kind == Kind::variant) {
    value.bits = 1;
    const Node* chosen = choose(node);
    fits = chosen != nullptr && decode(*chosen, values);
  } else {
    const uint64_t length = value.bits = length_of(node);
    fits = step(node.alignment, 0);
    for (uint64_t index = 0; fits && index < length; ++index)
      fits = decode(node.children.front(), values);
  }
  values[place].extent = values.size() - place;
  return fits;
}

}  // namespace tracer::ctf
