#pragma once

#include "sessiond/kernel/system/tracefs.h"

namespace tracer::sessiond::kernel {

// LTTng's name for the tracepoint, or nothing if that is the kernel's.
std::string lttng_synonym(const Tracefs::Entry& tracepoint);

}  // namespace tracer::sessiond::kernel
