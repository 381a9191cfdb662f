#pragma once

// Walks over the history: what a thread was really waiting for, and who held a CPU.

#include <functional>

#include "lib/trackers/model.h"

namespace tracer::trackers {

// A part of an interval.
struct Segment {
  Interval interval;  // with the segment's own beginning
  uint64_t end_ns;

  [[nodiscard]] uint64_t duration() const { return end_ns - interval.begin_ns; }
};

struct Period {
  ThreadId thread;
  IntervalId interval;  // the thread's at `end_ns`, or a later one
  uint64_t begin_ns;
  uint64_t end_ns;
};

// The critical path, from its end back to its beginning, without a gap. Wherever the thread waited
// for another, the path is that one's, so no state is State::thread.
void walk_path(const Model& model, const Period& period,
               const std::function<void(const Segment&)>& visit);

// The thread's own intervals in the same way. Here a state may be State::thread.
void walk_thread(const Model& model, const Period& period,
                 const std::function<void(const Segment&)>& visit);

// Who ran during a segment of State::preempted, on the CPU that it waited for.
void walk_holders(const Model& model, const Segment& wait,
                  const std::function<void(const Segment&)>& visit);

}  // namespace tracer::trackers
