#pragma once

// Questions to the history: what a thread was really waiting for, and who held a CPU.

#include <functional>

#include "lib/analysis/model/world.h"

namespace tracer::analysis {

// A part of an interval.
struct Segment {
  Interval interval;  // with the segment's own beginning
  uint64_t end_ns;

  [[nodiscard]] uint64_t duration() const { return end_ns - interval.begin_ns; }
};

struct Stretch {
  ThreadId thread;
  IntervalId interval;  // the thread's at `end_ns`, or a later one
  uint64_t begin_ns;
  uint64_t end_ns;
};

// The critical path, from its end back to its beginning, without a gap. Wherever the thread waited
// for another, the path is that one's, so no state is State::thread.
void walk_path(const World& world, const Stretch& stretch,
               const std::function<void(const Segment&)>& visit);

// The thread's own intervals in the same way. Here a state may be State::thread.
void walk_thread(const World& world, const Stretch& stretch,
                 const std::function<void(const Segment&)>& visit);

// Who ran during a segment of State::preempted, on the CPU that it waited for.
void walk_holders(const World& world, const Segment& wait,
                  const std::function<void(const Segment&)>& visit);

}  // namespace tracer::analysis
