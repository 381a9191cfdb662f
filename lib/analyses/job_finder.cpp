#include "lib/analyses/job_finder.h"

#include <tuple>
#include <utility>

namespace tracer::analyses {

void JobFinder::add_release(const Thread& thread, uint64_t now_ns) {
  constexpr size_t max_waits = 16;
  const StringId call = thread.call.type != nullptr ? thread.call.name : 0;
  std::vector<Cycle>& own = cycles_[thread.id];
  auto cycle = std::ranges::find_if(
      own, [&](const Cycle& one) { return one.call == call && one.cause == thread.state; });
  if (cycle == own.end()) {
    if (own.size() == max_waits) return;
    cycle = own.insert(own.end(), {call, thread.state});
  }
  const uint64_t period = now_ns - std::exchange(cycle->latest_ns, now_ns);
  const uint64_t previous = std::exchange(cycle->period_ns, period);
  if (++cycle->releases > 2 &&
      std::max(period, previous) - std::min(period, previous) <= period / 4)
    ++cycle->steady;
  cycle->is_real_time = thread.priority < 0;
}

void JobFinder::forget_if_irregular(const Thread& thread) {
  const auto own = cycles_.find(thread.id);
  if (own != cycles_.end() && std::ranges::none_of(own->second, &Cycle::is_steady))
    cycles_.erase(own);
}

std::optional<JobFinder::Pattern> JobFinder::best() const {
  std::optional<Pattern> pattern;
  std::tuple<bool, bool, uint64_t, ThreadId> highest{};
  for (const auto& [thread, own] : cycles_) {
    for (const Cycle& cycle : own) {
      // The kernel's own threads are in no call.
      const bool is_urgent = cycle.is_real_time && (cycle.call != 0 || cycle.cause == State::timer);
      const std::tuple rank(is_urgent, cycle.cause == State::timer && cycle.call != 0, cycle.steady,
                            thread);
      if (!cycle.is_steady() || rank <= highest) continue;
      highest = rank;
      pattern = {thread, cycle.call, cycle.cause};
    }
  }
  return pattern;
}

}  // namespace tracer::analyses
