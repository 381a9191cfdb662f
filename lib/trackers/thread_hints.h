#pragma once

#include "lib/trackers/threads.h"

namespace tracer::trackers {

// Infers execs, names and reused ids from applications' registrations and from system calls, for
// traces that lack the scheduler's own events.
std::unique_ptr<Tracker> make_thread_hints(Machine& machine, Threads& threads);

}  // namespace tracer::trackers
