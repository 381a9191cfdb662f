#pragma once

#include "sessiond/kernel/state/state_dump.h"

namespace tracer::sessiond::kernel {

// The counters of the TCP connections that the followed processes have open, in any network
// namespace that the daemon may enter.
std::vector<StateEvent> dump_connections(const Follows& follows);

}  // namespace tracer::sessiond::kernel
