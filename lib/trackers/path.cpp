#include "lib/trackers/path.h"

namespace tracer::trackers {
namespace {

Segment unknown_until(ThreadId thread, uint64_t begin_ns, uint64_t end_ns) {
  return {{begin_ns, 0, 0, thread, 0, 0, -1, 0, State::unknown}, end_ns};
}

// Takes the last segment off a period that is not empty.
Segment take_last(const Model& model, Period& rest, IntervalId Interval::*earlier) {
  while (rest.interval != 0) {
    Interval interval = (*model.history)[rest.interval];
    rest.interval = interval.*earlier;
    if (interval.begin_ns >= rest.end_ns) continue;
    interval.begin_ns = std::max(interval.begin_ns, rest.begin_ns);
    return {interval, std::exchange(rest.end_ns, interval.begin_ns)};
  }
  return unknown_until(rest.thread, rest.begin_ns, std::exchange(rest.end_ns, rest.begin_ns));
}

}  // namespace

void walk_path(const Model& model, const Period& period,
               const std::function<void(const Segment&)>& visit) {
  std::vector<Period> waiting{period};
  while (!waiting.empty()) {
    if (waiting.back().begin_ns >= waiting.back().end_ns) {
      waiting.pop_back();
      continue;
    }
    Segment segment = take_last(model, waiting.back(), &Interval::previous);
    Interval& interval = segment.interval;
    if (interval.state == State::thread && interval.link != 0) {
      waiting.push_back({(*model.history)[interval.link].thread, interval.link, interval.begin_ns,
                         segment.end_ns});
      continue;
    }
    if (interval.state == State::thread) interval.state = State::unknown;
    visit(segment);
  }
}

void walk_thread(const Model& model, const Period& period,
                 const std::function<void(const Segment&)>& visit) {
  for (Period rest = period; rest.begin_ns < rest.end_ns;)
    visit(take_last(model, rest, &Interval::previous));
}

void walk_holders(const Model& model, const Segment& wait,
                  const std::function<void(const Segment&)>& visit) {
  Period rest{no_thread, wait.interval.link, wait.interval.begin_ns, wait.end_ns};
  while (rest.begin_ns < rest.end_ns) {
    Segment holder = take_last(model, rest, &Interval::link);
    if (holder.interval.state != State::running) holder.interval.thread = no_thread;
    visit(holder);
  }
}

}  // namespace tracer::trackers
