#pragma once

#include "lib/trackers/threads.h"

namespace tracer::trackers {

// What runs on each CPU, and so which state each thread is in. It writes the history.
class Scheduler final : public Tracker {
 public:
  // Why a wait ended.
  struct Cause {
    State state;
    IntervalId link = 0;
    StringId source = 0;
  };

  explicit Scheduler(Machine& machine);

  void close_interval(Thread& thread, Cause cause);
  void open_interval(Thread& thread, State state, uint64_t begin_ns, IntervalId link = 0);
  void make_ready(Thread& thread, const Cpu* cpu, bool was_woken);

  void on_loss(Cpu* cpu) override;
  void finish() override;

  // The thread still has the state that is ending; after a block that is now its cause.
  Signal<const Thread&> interval_ended;
  Signal<const Cpu&> idle_ended;
  // A thread has waited for a CPU, and is about to get it from the other.
  Signal<const Thread&, ThreadId> dispatched;
  // Switches that did not begin with the thread that the previous one ended with.
  uint64_t broken_switches = 0;

 private:
  template <typename Change>
  void revise(IntervalId id, Change change);
  void invalidate(Thread& thread);
  void vacate(Cpu& cpu, bool is_idle, uint64_t since_ns);
  void occupy(Cpu& cpu, Thread& thread, uint64_t since_ns);

  void on_switch_out(Cpu& cpu, Thread* previous, const SchedSwitch& change);
  void on_switch_in(Cpu& cpu, Thread* next, const SchedSwitch& change);
  void on_running(Cpu& cpu, Thread& thread);
  void on_fork(const Thread& parent, Thread& child);
  void on_end(Thread& thread);

  Threads& threads_ = machine_.use<Threads>();
  const bool is_partial_ = machine_.coverage.is_partial;
};

}  // namespace tracer::trackers
