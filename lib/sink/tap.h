#pragma once

// A trigger's events are recorded like any others, but go to a tap instead of files: a
// SOCK_SEQPACKET socket, on which the consumer sends each packet as this header and the records.
// What the socket does not take at once is counted as lost.

#include <cstdint>

namespace tracer {

struct TapHeader {
  uint32_t stream_class;
  uint32_t cpu;
  uint64_t events;
  uint64_t lost_events;  // on this ring, since its last message
  uint64_t first_time;
};

}  // namespace tracer
