#pragma once

#include "lib/ctf/read/decoder.h"

namespace tracer::ctf {

// Builds a packet of any layout out of the fields of other packets.
class PacketBuilder {
 public:
  // Copies the field at the decoder's position, with the padding that it needs here.
  void copy(const Node& node, Decoder& in);
  // For bits that need the same padding here.
  void copy_bits(const char* from, uint64_t begin, uint64_t end, bool is_big_endian = false);
  void align(uint64_t alignment) { grow(-position_ & (alignment - 1)); }
  void append(const Node& integer, uint64_t value);
  // Changes the latest field that was copied for that slot, if there is one. False if it is too
  // short.
  bool set(uint32_t role, uint64_t value);

  [[nodiscard]] uint64_t position() const { return position_; }  // in bits
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  // Gives the earlier position.
  uint64_t grow(uint64_t bits);
  void put(const Node& integer, uint64_t position, uint64_t value);
  void put_bit(uint64_t position, bool is_set, bool is_big_endian);

  std::string bytes_;
  uint64_t position_ = 0;
  std::array<std::pair<const Node*, uint64_t>, slot::first_free> roles_{};
};

}  // namespace tracer::ctf
