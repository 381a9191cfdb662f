#pragma once

// The plain types of the consumer daemon's protocol. They lie apart from consumer.h, which needs
// JSON.

#include <map>

#include "lib/protocol/model.h"

namespace tracer::consumer {

// The stream class of the records that the session daemon itself supplies.
constexpr uint32_t state_stream_class = 0;

struct StateRecord {
  uint32_t id = 0;
  std::string fields;
  // When it became true, and for snapshots when it ceased to be, or 0.
  uint64_t since = 0;
  uint64_t until = 0;
};

struct RingUsage {
  uint32_t fill_percent = 0;  // of the fullest ring
  uint64_t fill_bytes = 0;
  uint64_t memory_bytes = 0;
};

struct Report {
  std::map<uint32_t, Totals> totals;  // by stream class
  std::map<uint32_t, RingUsage> usage;
  uint64_t chunk_bytes = 0;  // of the channels' packets
  std::string write_error;   // the latest, if any
};

}  // namespace tracer::consumer
