#pragma once

#include <deque>
#include <vector>

#include "lib/base/memory.h"
#include "lib/ctf/read/value.h"

namespace tracer::ctf {

// So many bytes after a packet must be readable.
constexpr size_t read_slack = 16;

// Fields may take no room, so work is limited by the size of the data, and output with it. A step
// is a field, or 8 bytes of its name and label.
constexpr size_t steps_for(uint64_t bits) { return 4096 + 32 * bits; }
constexpr size_t max_steps_in_event = 8 * max_values;

// These two read a member of a flat structure that begins at `start`.
inline uint64_t flat_integer(const Node& member, const char* start) {
  const unsigned spare = 64 - member.size;
  const uint64_t bits = load_unaligned<uint64_t>(start + member.flat_offset) << spare;
  return member.is_signed ? static_cast<uint64_t>(static_cast<int64_t>(bits) >> spare)
                          : bits >> spare;
}
// It is mostly a thread's name, for which a call to memchr costs too much.
inline std::string_view flat_text(const Node& member, const char* start) {
  const char* bytes = start + member.flat_offset;
  for (uint64_t at = 0; at < member.length; at += 8) {
    const auto word = load_unaligned<uint64_t>(bytes + at);
    const uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
    if (zeros != 0) return {bytes, std::min(member.length, at + std::countr_zero(zeros) / 8)};
  }
  return {bytes, member.length};
}

// Walks layouts over a packet. Positions are in bits from its start. A walk gives false for what
// does not fit, and then says why in `error`.
struct Decoder {
  // Only keeps the slots and the clock up to date.
  [[gnu::always_inline]] bool skip(const Node& node) {
    if (node.fixed_bits == Node::varies) return skip_varying(node);
    return step(node.alignment, node.fixed_bits);
  }

  bool decode(const Node& node, std::vector<Value>& values);
  bool decode_members(const Node& structure, std::vector<Value>& values) {
    if (structure.children.empty()) return step(structure.alignment, 0);
    return structure.flat_steps != 0 ? decode_flat(structure, values)
                                     : decode_one_by_one(structure, values);
  }

  // A timestamp of fewer bits has wrapped if it is below the clock's.
  void set_clock(uint64_t value, unsigned bits) {
    const uint64_t mask = bits == 64 ? UINT64_MAX : (uint64_t{1} << bits) - 1;
    clock += (value - clock) & mask;
  }

  [[gnu::always_inline]] bool step(uint64_t alignment, uint64_t bits) {
    position = ((position + alignment - 1) & -alignment) + bits;
    return position <= end || refuse("it runs past the packet's end");
  }

  const char* packet = nullptr;
  uint64_t position = 0;
  uint64_t end = 0;
  uint64_t clock = 0;
  size_t steps_left = 0;
  std::vector<uint64_t> slots;
  const char* error = "";
  std::deque<std::string> texts;  // that decoding has converted to UTF-8

  // Null for nothing, which is an error unless the variant is optional.
  const Node* choose(const Node& variant);
  [[nodiscard]] uint64_t length_of(const Node& list) const {
    return list.source == slot::none ? list.length : slots[list.source];
  }

 private:
  bool decode_flat(const Node& structure, std::vector<Value>& values);
  bool decode_one_by_one(const Node& structure, std::vector<Value>& values);
  bool decode_elements(const Node& element, uint64_t count, std::vector<Value>& values);
  bool skip_varying(const Node& node);
  bool skip_list(const Node& list);
  bool read_number(const Node& node, uint64_t& value);
  bool read_bits(const Node& node, uint64_t& value);
  bool read_unusual_number(const Node& node, uint64_t& value, unsigned& size);
  bool read_string(std::string_view& text);
  bool read_wide_string(const Node& node, std::string_view& text);
  bool decode_text(const Node& node, Value& value);
  bool spend(uint64_t steps) {
    if (steps > steps_left) return refuse("it has far more fields than bytes");
    steps_left -= steps;
    return true;
  }
  bool refuse(const char* reason) {
    error = reason;
    return false;
  }
};

}  // namespace tracer::ctf
