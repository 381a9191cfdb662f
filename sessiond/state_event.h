#pragma once

#include "lib/protocol/schema.h"

namespace tracer::sessiond {

// An event that the daemon itself records, in a trace's state stream.
struct StateEvent {
  const Schema* schema;  // lives as long as the daemon
  std::string fields;    // as in a record: without padding, and each string ended by a NUL
};

}  // namespace tracer::sessiond
