#include "lib/analysis/kinds/job_finder.h"

#include <tuple>
#include <utility>

namespace tracer::analysis {

void JobFinder::add_release(const Thread& thread, uint64_t now_ns) {
  constexpr size_t most_waits = 16;
  const Name call = thread.call.type != nullptr ? thread.call.name : 0;
  std::vector<Rhythm>& own = rhythms_[thread.id];
  auto rhythm = std::ranges::find_if(
      own, [&](const Rhythm& one) { return one.call == call && one.cause == thread.state; });
  if (rhythm == own.end()) {
    if (own.size() == most_waits) return;
    rhythm = own.insert(own.end(), {call, thread.state});
  }
  const uint64_t period = now_ns - std::exchange(rhythm->latest_ns, now_ns);
  const uint64_t previous = std::exchange(rhythm->period_ns, period);
  if (++rhythm->releases > 2 &&
      std::max(period, previous) - std::min(period, previous) <= period / 4)
    ++rhythm->steady;
  rhythm->is_real_time = thread.priority < 0;
}

void JobFinder::forget_if_irregular(const Thread& thread) {
  const auto own = rhythms_.find(thread.id);
  if (own != rhythms_.end() && std::ranges::none_of(own->second, &Rhythm::is_steady))
    rhythms_.erase(own);
}

std::optional<JobFinder::Pattern> JobFinder::best() const {
  std::optional<Pattern> pattern;
  std::tuple<bool, bool, uint64_t, ThreadId> highest{};
  for (const auto& [thread, own] : rhythms_) {
    for (const Rhythm& rhythm : own) {
      // The kernel's own threads are in no call.
      const bool is_urgent =
          rhythm.is_real_time && (rhythm.call != 0 || rhythm.cause == State::timer);
      const std::tuple rank(is_urgent, rhythm.cause == State::timer && rhythm.call != 0,
                            rhythm.steady, thread);
      if (!rhythm.is_steady() || rank <= highest) continue;
      highest = rank;
      pattern = {thread, rhythm.call, rhythm.cause};
    }
  }
  return pattern;
}

}  // namespace tracer::analysis
