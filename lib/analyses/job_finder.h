#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "lib/analyses/analysis.h"

namespace tracer::analyses {

// Finds a thread that comes back to the same wait at a steady pace. A job of that thread runs from
// the end of one such wait to the beginning of the next.
class JobFinder {
 public:
  struct Pattern {
    ThreadId thread;
    StringId call;
    State cause;
  };

  // For each block as it ends.
  void add_release(const Thread& thread, uint64_t now_ns);
  void forget_if_irregular(const Thread& thread);

  // Real-time threads come first, then those on a timer, then the one with most steady periods.
  [[nodiscard]] std::optional<Pattern> best() const;

 private:
  struct Cycle {
    [[nodiscard]] bool is_steady() const { return steady >= 3 && 2 * steady >= releases - 2; }

    StringId call;
    State cause;
    bool is_real_time = false;
    uint64_t releases = 0;
    uint64_t steady = 0;  // periods close to the one before
    uint64_t latest_ns = 0;
    uint64_t period_ns = 0;
  };

  std::unordered_map<ThreadId, std::vector<Cycle>> cycles_;
};

}  // namespace tracer::analyses
