#pragma once

#include <linux/perf_event.h>

#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kernel {

// The perf event that fires at a tracepoint, a probe or a timer. It points into `hook`.
perf_event_attr perf_attributes(const Hook& hook);

}  // namespace tracer::sessiond::kernel
