#pragma once

#include <array>
#include <optional>

#include "lib/ctf/read/decoder.h"
#include "lib/ctf/read/trace_class.h"

namespace tracer::ctf {

// What a packet says of itself.
struct Packet {
  const StreamClass* stream = nullptr;
  uint64_t offset = 0;  // in bytes, like `size`
  uint64_t size = 0;
  bool is_cut = false;  // the file ends before its events do
  // The values of the slots, where the stream class has them.
  std::array<uint64_t, slot::first_free> roles{};

  [[nodiscard]] std::optional<uint64_t> role(uint32_t which) const {
    return stream->role_bits[which] != 0 ? std::optional(roles[which]) : std::nullopt;
  }
  // Nothing if the packet does not say, as after a crash.
  [[nodiscard]] std::optional<uint64_t> end_ns() const;
};

// Leaves the decoder at the first event. Otherwise the decoder has the error.
std::optional<Packet> read_packet(const TraceClass& trace, std::string_view file, uint64_t offset,
                                  Decoder& decoder);

// The same without a decoder, in a file that may be compressed.
std::optional<Packet> peek_packet(const TraceClass& trace, std::string_view file, uint64_t offset,
                                  bool is_compressed);

// The offset of the first sound packet from `offset` on, or the file's size.
uint64_t find_packet(const TraceClass& trace, std::string_view file, uint64_t offset);

// The offset of the last packet that the index has as over before `time_ns`; 0 if there is none.
// Nothing if it is no index.
std::optional<uint64_t> seek_by_index(std::string_view index, const Clock& clock, uint64_t time_ns);

}  // namespace tracer::ctf
