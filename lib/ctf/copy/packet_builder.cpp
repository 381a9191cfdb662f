#include "lib/ctf/copy/packet_builder.h"

#include <utility>

#include "lib/base/error.h"

namespace tracer::ctf {
namespace {

char mask_of(uint64_t position, bool is_big_endian) {
  return static_cast<char>(is_big_endian ? 0x80U >> position % 8 : 1U << position % 8);
}

}  // namespace

uint64_t PacketBuilder::grow(uint64_t bits) {
  bytes_.resize((position_ + bits + 7) / 8);
  return std::exchange(position_, position_ + bits);
}

void PacketBuilder::put_bit(uint64_t position, bool is_set, bool is_big_endian) {
  const char mask = mask_of(position, is_big_endian);
  char& byte = bytes_[position / 8];
  byte = static_cast<char>(is_set ? byte | mask : byte & ~mask);
}

void PacketBuilder::put(const Node& integer, uint64_t position, uint64_t value) {
  if (integer.type->form != Form::plain)
    fail("cannot rewrite packets whose field {} has a variable length", integer.name);
  const bool is_highest_first = integer.is_big_endian != integer.type->has_reversed_bits;
  for (unsigned bit = 0; bit < integer.size; ++bit) {
    const unsigned place = is_highest_first ? integer.size - 1 - bit : bit;
    put_bit(position + bit, (value >> place & 1U) != 0, integer.is_big_endian);
  }
}

void PacketBuilder::append(const Node& integer, uint64_t value) {
  align(integer.alignment);
  put(integer, grow(integer.size), value);
}

bool PacketBuilder::set(uint32_t role, uint64_t value) {
  const auto [field, position] = roles_.at(role);
  if (field != nullptr) put(*field, position, value);
  return field == nullptr || std::bit_width(value) <= field->size;
}

void PacketBuilder::copy_bits(const char* from, uint64_t begin, uint64_t end, bool is_big_endian) {
  if ((begin | end | position_) % 8 == 0) {
    bytes_.append(from + begin / 8, (end - begin) / 8);
    position_ += end - begin;
    return;
  }
  for (uint64_t to = grow(end - begin); begin < end; ++begin, ++to)
    put_bit(to, (from[begin / 8] & mask_of(begin, is_big_endian)) != 0, is_big_endian);
}

void PacketBuilder::copy(const Node& node, Decoder& in) {
  if (in.steps_left-- == 0 || !in.step(node.alignment, 0)) fail("an event is too large to copy");
  align(node.alignment);
  if (node.kind == Kind::structure) {
    for (const Node& member : node.children) copy(member, in);
  } else if (node.kind == Kind::variant) {
    if (const Node* chosen = in.choose(node)) copy(*chosen, in);
  } else if (node.is_list()) {
    for (uint64_t left = in.length_of(node); left > 0; --left) copy(node.children.front(), in);
  } else {
    const uint64_t begin = in.position;
    if (!in.skip(node)) fail("the trace has changed while it was being read");
    if (node.slot < slot::first_free) roles_.at(node.slot) = {&node, position_};
    copy_bits(in.packet, begin, in.position, node.is_big_endian);
  }
}

}  // namespace tracer::ctf
