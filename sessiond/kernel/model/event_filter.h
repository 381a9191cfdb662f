#pragma once

#include "lib/aggregate/definition.h"
#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kernel {

// What one rule that aggregates does with an event.
struct Tally {
  filter::Program program;  // as aggregate::Definition compiles it
  aggregate::Geometry geometry;
  std::optional<uint32_t> event_number;  // a system call's comes from its plan
  int table;                             // these two are an Aggregation's
  int zeros;
};

// The filters of one event as one program, with all that it reads but the event's own fields.
struct EventFilter {
  filter::Program program;
  std::span<const Source> contexts = {};
  int variables = -1;  // the eBPF array, if the program reads any
  std::vector<Tally> tallies = {};
};

}  // namespace tracer::sessiond::kernel
