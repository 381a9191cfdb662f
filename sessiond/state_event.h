#pragma once

#include "lib/protocol/schema.h"

namespace tracer::sessiond {

// An event that the daemon itself records, in a trace's state stream.
struct StateEvent {
  const Schema* schema;  // lives as long as the daemon
  std::string fields;    // as in a record: without padding, and each string ended by a NUL
};

// When a state event was true, on the trace's clock. Only snapshots take notice.
struct Lifetime {
  uint64_t since = 0;
  uint64_t until = 0;  // 0: it still is
};

}  // namespace tracer::sessiond
