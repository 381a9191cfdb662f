#pragma once

// What the consumer daemon says of a trace. It lies apart from consumer.h, which needs JSON.

#include <map>

#include "lib/protocol/model.h"

namespace tracer::consumer {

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
