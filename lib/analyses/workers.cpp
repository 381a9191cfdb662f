#include "lib/analyses/workers.h"

namespace tracer::analyses {

using namespace trackers;

namespace {

// A wait for the network may be for a client elsewhere.
bool is_busy(const Interval& interval, bool is_server) {
  if (!interval.is_wait() || interval.state == State::block || interval.tie == Tie::lock)
    return true;
  return is_server && interval.tie != Tie::request && interval.state != State::network &&
         interval.state != State::unknown;
}

}  // namespace

Worker find_busiest_worker(const Model& model, const std::function<Period(ThreadId)>& life_of) {
  Worker server;
  Worker other;
  for (ThreadId thread = idle_thread + 1; thread < model.identities.size(); ++thread) {
    const Identity& identity = model.identities[thread];
    if (identity.latest == 0 || model.name_of(thread).starts_with("tracer")) continue;
    uint64_t busy_ns = 0;
    walk_thread(model, life_of(thread), [&](const Segment& segment) {
      if (is_busy(segment.interval, identity.is_server)) busy_ns += segment.duration();
    });
    Worker& best = identity.is_server ? server : other;
    if (busy_ns > best.busy_ns || (best.thread == no_thread && !identity.is_server))
      best = {thread, busy_ns};
  }
  // A load generator or a background job may well be busier than the server that it is all about.
  return server.busy_ns > other.busy_ns / 10 ? server : other;
}

}  // namespace tracer::analyses
