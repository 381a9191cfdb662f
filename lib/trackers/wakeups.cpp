#include "lib/trackers/wakeups.h"

#include "lib/trackers/interrupts.h"

namespace tracer::trackers {

struct Wakeups::FirstWakeup : Wake {
  static constexpr std::string_view names = "sched_wakeup_new";
};

struct Wakeups::Migration {
  static constexpr std::string_view names = "sched_migrate_task";
  int32_t tid = -1;
  int64_t dest_cpu = -1;
  TRACKER_FIELDS(tid, dest_cpu)
};

Wakeups::Wakeups(Machine& machine)
    : Tracker(machine),
      has_interrupts_(machine.coverage.has_all<IrqEntry, SoftirqEntry>() &&
                      shows_timers(machine.coverage)) {
  subscribe<&Wakeups::on_waking>();
  subscribe<&Wakeups::on_wakeup>();
  subscribe<&Wakeups::on_first_wakeup>();
  subscribe<&Wakeups::on_migration>();
}

Scheduler::Cause Wakeups::cause_of(const Cpu& cpu, const Thread& woken) const {
  if (!woken.is_blocked) return {State::unknown};
  if (!cpu.frames.empty()) {
    const Frame& frame = cpu.frames.back();
    return {frame.cause, 0, frame.cause == State::interrupt ? frame.name : 0};
  }
  if (cpu.served == woken.id) return {State::block};
  if (cpu.running != nullptr && has_interrupts_)
    return {State::thread, model_.identities[cpu.running->id].latest};
  // The waker is not recorded, so it is inferred from what the thread had just set in motion.
  if (woken.timer_due_ns != 0 && woken.timer_due_ns <= model_.now_ns) return {State::timer};
  if (woken.has_submitted_io && woken.is_uninterruptible) return {State::block};
  return {cpu.is_idle ? State::interrupt : State::unknown};
}

// Null if the event ends no wait.
Thread* Wakeups::find_sleeper(const Event& event, const Wake& wake, bool is_waking) {
  if (event.cpu == nullptr) return nullptr;
  if (event.cpu->running == nullptr) threads_.of(event);  // its contexts may name the waker
  Thread* woken = threads_.living.get(wake.tid);
  if (woken == nullptr || !machine_.follows(*woken)) return nullptr;
  if (woken->name.empty()) threads_.rename(*woken, wake.comm);
  if (woken->state == State::running) woken->has_early_wake = is_waking;
  return woken->state != State::running && woken->state != State::preempted ? woken : nullptr;
}

void Wakeups::end_wait(Thread& thread, const Wake& wake, Scheduler::Cause cause) {
  scheduler_.close_interval(thread, cause);
  scheduler_.make_ready(thread, machine_.cpu(wake.target_cpu), true);
}

void Wakeups::on_waking(const Event& event, const SchedWaking& wake) {
  if (Thread* woken = find_sleeper(event, wake, true))
    end_wait(*woken, wake, cause_of(*event.cpu, *woken));
}

void Wakeups::on_wakeup(const Event& event, const SchedWakeup& wake) {
  Thread* woken = find_sleeper(event, wake, false);
  if (woken == nullptr) return;
  if (!has_waking_) return end_wait(*woken, wake, cause_of(*event.cpu, *woken));
  end_wait(*woken, wake, {woken->has_early_wake ? State::preempted : State::unknown});
}

void Wakeups::on_first_wakeup(const Event& event, const FirstWakeup& wake) {
  Thread* woken = find_sleeper(event, wake, false);
  if (woken == nullptr) return;
  const Thread* parent = event.cpu->running;
  end_wait(*woken, wake,
           {State::thread, parent != nullptr ? model_.identities[parent->id].latest : 0});
}

void Wakeups::on_migration(const Event& /*event*/, const Migration& migration) {
  Thread* thread = threads_.living.find(migration.tid);
  const Cpu* to = machine_.cpu(migration.dest_cpu);
  if (thread == nullptr || thread->state != State::preempted || to == nullptr) return;
  scheduler_.close_interval(
      *thread, {State::preempted, thread->cpu >= 0 ? model_.cpus[thread->cpu].latest : 0});
  thread->cpu = to->id;
  scheduler_.open_interval(*thread, State::preempted, model_.now_ns);
}

}  // namespace tracer::trackers
