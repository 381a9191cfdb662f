#pragma once

// The tap that `view --follow` reads: a file in memory, to which the consumer appends frames and
// from which the reader frees what it has taken. So the consumer never waits for the reader, and
// either end may die. A frame is this header, `size` bytes, and the magic number once more.

#include <cstdint>

#include "lib/base/units.h"
#include "lib/ctf/model/packet_format.h"

namespace tracer::live_tap {

constexpr uint64_t magic = 0x01706174'b7e9d3c5;  // its highest byte is the version
// While the reader leaves this much unread, packets come without their records.
constexpr uint64_t max_unread_bytes = 128 * mebibyte;
constexpr size_t max_taps = 8;  // of one session

struct [[gnu::packed]] Frame {
  enum class Kind : uint32_t {
    metadata,      // all of it so far, for a trace with the UUID in `packet`
    declarations,  // more of it
    packet,
    missed_packet,
  };

  uint64_t magic = live_tap::magic;
  Kind kind = Kind::metadata;
  uint32_t is_kernel = 0;
  uint32_t consumer_pid = 0;
  uint64_t size = 0;
  uint64_t events = 0;
  // Just before these events.
  uint64_t lost_events = 0;
  uint64_t lost_packets = 0;
  // Its stream, times and CPU. The UUID and the sequence number say where the chunk's files will
  // have the same events, from that packet on. The frame is written first.
  ctf::PacketHeader packet{};
};

}  // namespace tracer::live_tap
