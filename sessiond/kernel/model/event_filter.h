#pragma once

#include "lib/filter/filter.h"
#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kernel {

// The filters of one event as one program, with all that it reads but the event's own fields.
struct EventFilter {
  filter::Program program;
  std::span<const Source> contexts = {};
  int variables = -1;  // the eBPF array, if the program reads any
};

}  // namespace tracer::sessiond::kernel
