#pragma once

#include "lib/trackers/path.h"

namespace tracer::analyses {

struct Worker {
  trackers::ThreadId thread = trackers::no_thread;
  uint64_t busy_ns = 0;
};

// The thread that had work in hand for longest, in a period that `life_of` gives for each. One that
// serves requests is busy also while it waits, except for the next request.
Worker find_busiest_worker(const trackers::Model& model,
                           const std::function<trackers::Period(trackers::ThreadId)>& life_of);

}  // namespace tracer::analyses
