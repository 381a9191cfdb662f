#pragma once

#include <vector>

#include "lib/ctf/read/value.h"

namespace tracer::ctf {

// So many bytes after a packet must be readable.
constexpr size_t read_slack = 16;

// Fields may take no room, so work is limited by the size of the data, and output with it. A step
// is a field, or 8 bytes of its name and label.
constexpr size_t steps_for(uint64_t bits) { return 4096 + 32 * bits; }
constexpr size_t max_steps_in_event = 8 * max_values;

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

 private:
  bool decode_flat(const Node& structure, std::vector<Value>& values);
  bool decode_one_by_one(const Node& structure, std::vector<Value>& values);
  bool skip_varying(const Node& node);
  bool skip_list(const Node& list);
  bool read_number(const Node& node, uint64_t& value);
  bool read_string(std::string_view& text);
  const Node* choose(const Node& variant);
  [[nodiscard]] uint64_t length_of(const Node& list) const {
    return list.source == slot::none ? list.length : slots[list.source];
  }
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
