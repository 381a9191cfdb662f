#include "lib/analysis/model/scheduler.h"

#include <algorithm>

namespace tracer::analysis {
namespace {

// The bits of prev_state. Those above the lowest eight mean preemption in every kernel.
constexpr int64_t sleeping_states = 0xff;
constexpr int64_t uninterruptible_state = 0x2;
constexpr int64_t dead_states = 0x30;
constexpr int64_t old_dead_states = 0xc0;  // which newer kernels use for living threads

int8_t as_priority(int64_t value) {
  return static_cast<int8_t>(std::clamp<int64_t>(value, INT8_MIN, INT8_MAX));
}

}  // namespace

Scheduler::Cpu* Scheduler::add_cpu(int32_t number) {
  if (number < 0 || number >= most_cpus) return nullptr;
  cpus_.resize(std::max<size_t>(cpus_.size(), number + 1));
  Cpu& cpu = cpus_[number];
  cpu.number = static_cast<int16_t>(number);
  cpu.has_events = true;
  cpu.since_ns = world_.now_ns;
  return &cpu;
}

template <typename Change>
void Scheduler::revise(IntervalId id, Change change) {
  if (id == 0) return;
  Interval interval = (*world_.history)[id];
  change(interval);
  world_.history->set(id, interval);
}

void Scheduler::close_interval(Thread& thread, Cause cause) {
  const bool may_have_run = thread.state != State::running && thread.since_ns < world_.loss_ns;
  if (may_have_run) cause = {State::unknown};
  if (cause.state != thread.state || cause.link != 0) {
    revise(world_.identities[thread.id].latest, [&](Interval& interval) {
      interval.state = cause.state;
      interval.cpu = thread.cpu;
      if (cause.link != 0) interval.link = cause.link;
      if (cause.source != 0) interval.source = cause.source;
    });
  }
  thread.state = cause.state;
  thread.times.of(cause.state) += world_.now_ns - thread.since_ns;
  world_.tell(&Observer::on_interval, thread);
  thread.is_blocked = false;
}

void Scheduler::open_interval(Thread& thread, State state, uint64_t begin_ns, IntervalId link) {
  thread.state = state;
  thread.since_ns = begin_ns;
  if (!world_.history) return;
  Identity& identity = world_.identities[thread.id];
  if (identity.latest == 0) identity.first_ns = begin_ns;
  const Call& call = thread.call;
  const bool is_in_call = call.type != nullptr;
  identity.latest = world_.history->add(
      {begin_ns, identity.latest, link, thread.id, is_in_call ? call.name : 0,
       is_in_call ? call.file : thread.faulted_file, thread.cpu, thread.priority, state});
}

void Scheduler::make_ready(Thread& thread, int64_t cpu, bool was_woken) {
  thread.cpu = static_cast<int16_t>(cpu >= 0 && cpu < most_cpus ? cpu : -1);
  thread.was_woken = was_woken;
  thread.ready_ns = world_.now_ns;
  open_interval(thread, State::preempted, world_.now_ns);
}

void Scheduler::vacate(Cpu& cpu, bool is_idle, uint64_t since_ns) {
  cpu.running = nullptr;
  cpu.is_idle = is_idle;
  cpu.since_ns = since_ns;
  if (!world_.history) return;
  cpu.latest = world_.history->add({since_ns, 0, cpu.latest, is_idle ? idle_thread : nobody, 0, 0,
                                    cpu.number, INT8_MAX, State::running});
}

void Scheduler::occupy(Cpu& cpu, Thread& thread, uint64_t since_ns) {
  cpu.running = &thread;
  cpu.is_idle = false;
  cpu.since_ns = since_ns;
  thread.cpu = cpu.number;
  open_interval(thread, State::running, since_ns, cpu.latest);
  cpu.latest = world_.identities[thread.id].latest;
}

// The events contradict its state, so its present interval ended at a time that nobody knows.
void Scheduler::forget(Thread& thread) {
  if (thread.state == State::running) vacate(cpus_[thread.cpu], false, world_.now_ns);
  close_interval(thread, {State::unknown});
  open_interval(thread, State::unknown, world_.now_ns);
}

void Scheduler::notice(Cpu& cpu, Thread& thread) {
  if (cpu.running != nullptr || cpu.is_idle || !evidence_.has_switches || !is_seen(thread) ||
      thread.state != State::unknown || thread.is_blocked)
    return;
  const bool looks_back = cpu.may_look_back && !world_.is_partial;
  const bool is_new = thread.times == StateTimes{} && world_.identities[thread.id].latest == 0;
  const uint64_t since = !looks_back ? world_.now_ns
                         : is_new    ? cpu.since_ns
                                     : std::max(cpu.since_ns, thread.since_ns);
  occupy(cpu, thread, since);
}

void Scheduler::switch_out(Cpu& cpu, Thread* previous, const Fields& fields) {
  const bool is_known = cpu.running != nullptr || cpu.is_idle;
  if (is_known && cpu.running != previous) [[unlikely]] {
    ++broken_switches_;
    if (cpu.running != nullptr) {
      forget(*cpu.running);
    } else {
      revise(cpu.latest, [](Interval& interval) { interval.thread = nobody; });
      vacate(cpu, false, world_.now_ns);
    }
  }
  if (previous == nullptr) {
    if (!is_known && cpu.may_look_back && !world_.is_partial) vacate(cpu, true, cpu.since_ns);
    if (cpu.is_idle) world_.tell(&Observer::on_idle, cpu.number, cpu.since_ns);
    return;
  }
  world_.rename(*previous, fields.text(1));
  if (!is_seen(*previous)) return;
  const int8_t priority = as_priority(fields.integer(2));
  // It changed its own, which threads mostly do as they begin.
  if (std::exchange(previous->priority, priority) != priority && cpu.running == previous)
    revise(cpu.latest, [&](Interval& interval) { interval.priority = priority; });
  if (cpu.running != previous) [[unlikely]] {
    if (previous->state != State::unknown || previous->is_blocked) forget(*previous);
    notice(cpu, *previous);
  }
  const int64_t state = fields.integer(3) & sleeping_states;
  if ((state & dead_states) != 0 || (previous->is_exiting && (state & old_dead_states) != 0))
    return end_thread(*previous);
  close_interval(*previous, {previous->state});
  if (state == 0) return make_ready(*previous, cpu.number, false);
  open_interval(*previous, State::unknown, world_.now_ns);
  previous->is_blocked = true;
  previous->is_uninterruptible = (state & uninterruptible_state) != 0;
}

void Scheduler::switch_in(Cpu& cpu, Thread& next, ThreadId previous) {
  if (next.state == State::running) [[unlikely]]
    forget(next);
  // The waker was quicker than the thread was to leave, so it never slept.
  if (next.is_blocked && next.has_early_wake) {
    next.state = State::preempted;
    next.was_woken = true;
    next.ready_ns = next.since_ns;
  }
  if (next.state == State::preempted) {
    next.cpu = cpu.number;
    close_interval(next, {State::preempted, cpu.latest});
    if (next.ready_ns >= world_.loss_ns) world_.tell(&Observer::on_dispatch, next, previous);
  } else {
    close_interval(next, {State::unknown});
  }
  next.has_early_wake = false;
  next.has_submitted_io = false;
  next.timer_due_ns = 0;
  occupy(cpu, next, world_.now_ns);
}

void Scheduler::switch_threads(Cpu& cpu, const Fields& fields) {
  const int32_t previous_tid = fields.id(0);
  Thread* previous = cpu.running != nullptr && cpu.running->tid == previous_tid
                         ? cpu.running
                         : world_.thread(previous_tid);
  const ThreadId previous_id = previous != nullptr ? previous->id : idle_thread;
  switch_out(cpu, previous, fields);
  cpu.running = nullptr;
  cpu.is_idle = false;
  cpu.frames.clear();
  cpu.served = nobody;
  cpu.may_look_back = false;

  Thread* next = world_.thread(fields.id(4));
  if (next != nullptr) {
    world_.rename(*next, fields.text(5));
    next->priority = as_priority(fields.integer(6));
  }
  // Where only some threads are recorded, any other may give way to a third unseen.
  if (next == nullptr || !is_seen(*next))
    return vacate(cpu, next == nullptr && !world_.is_partial, world_.now_ns);
  switch_in(cpu, *next, previous_id);
}

// For a wake-up whose context is not recorded: what the thread itself had just set in motion.
State Scheduler::own_doing(const Thread& woken) const {
  if (woken.timer_due_ns != 0 && woken.timer_due_ns <= world_.now_ns) return State::timer;
  return woken.has_submitted_io && woken.is_uninterruptible ? State::block : State::unknown;
}

Scheduler::Cause Scheduler::cause_of_wake(const Cpu& cpu, const Thread& woken) const {
  if (!cpu.frames.empty()) {
    const Frame& frame = cpu.frames.back();
    return {frame.cause, 0, frame.cause == State::interrupt ? frame.name : 0};
  }
  if (cpu.served == woken.id) return {State::block};
  if (cpu.running != nullptr && evidence_.has_interrupts)
    return {State::thread, world_.identities[cpu.running->id].latest};
  const State state = own_doing(woken);
  return {state == State::unknown && cpu.is_idle ? State::interrupt : state};
}

void Scheduler::wake(Cpu& cpu, Role role, const Fields& fields) {
  Thread* woken = world_.thread(fields.id(0));
  if (woken == nullptr || !is_seen(*woken)) return;
  if (woken->name.empty()) world_.rename(*woken, fields.text(2));
  if (woken->state == State::running) {
    woken->has_early_wake = role == Role::waking;
    return;
  }
  if (woken->state == State::preempted) return;
  if (role == Role::wakeup && evidence_.has_waking) {
    close_interval(*woken, {woken->has_early_wake ? State::preempted : State::unknown});
  } else if (role == Role::first_wakeup) {
    close_interval(
        *woken,
        {State::thread, cpu.running != nullptr ? world_.identities[cpu.running->id].latest : 0});
  } else {
    close_interval(*woken, woken->is_blocked ? cause_of_wake(cpu, *woken) : Cause{State::unknown});
  }
  make_ready(*woken, fields.integer(1, -1), true);
}

void Scheduler::migrate(const Fields& fields) {
  Thread* thread = world_.find(fields.id(0));
  const Cpu* to = find(fields.id(1));
  if (thread == nullptr || thread->state != State::preempted || to == nullptr) return;
  const Cpu* from = find(thread->cpu);
  close_interval(*thread, {State::preempted, from != nullptr ? from->latest : 0});
  thread->cpu = static_cast<int16_t>(fields.id(1));
  open_interval(*thread, State::preempted, world_.now_ns);
}

void Scheduler::fork(const Thread& parent, Thread& child) {
  child.is_followed = parent.is_followed;
  child.priority = parent.priority;
  world_.identities[child.id].latest = world_.identities[parent.id].latest;
  open_interval(child, State::unknown, world_.now_ns);
  child.is_blocked = true;
}

void Scheduler::end_thread(Thread& thread) {
  if (thread.state == State::running) {
    close_interval(thread, {State::running});
    vacate(cpus_[thread.cpu], false, world_.now_ns);
  }
  world_.identities[thread.id].ended_ns = world_.now_ns;
  world_.tell(&Observer::on_thread_end, thread);
  if (world_.pid_of(thread.id) == thread.tid) world_.processes[thread.tid] = thread.id;
  world_.living.erase(thread.tid);
}

void Scheduler::lose_events(Cpu& cpu) {
  if (cpu.running != nullptr) {
    forget(*cpu.running);
  } else {
    vacate(cpu, false, world_.now_ns);
  }
  cpu.frames.clear();
  cpu.may_look_back = false;
}

void Scheduler::finish() {
  for (auto& [tid, thread] : world_.living) {
    const Cpu* cpu = thread.state == State::preempted ? find(thread.cpu) : nullptr;
    close_interval(thread, {thread.state, cpu != nullptr ? cpu->latest : 0});
  }
  for (const Cpu& cpu : cpus_) {
    if (cpu.is_idle) world_.tell(&Observer::on_idle, cpu.number, cpu.since_ns);
  }
}

void Scheduler::enter(Cpu& cpu, Frame frame) {
  constexpr size_t deepest = 8;  // more can only mean that exits are missing
  if (cpu.frames.size() == deepest) cpu.frames.clear();
  frame.begin_ns = world_.now_ns;
  cpu.frames.push_back(frame);
}

void Scheduler::leave(Cpu& cpu, Frame::Kind kind) {
  const auto found = std::find_if(cpu.frames.rbegin(), cpu.frames.rend(),
                                  [kind](const Frame& frame) { return frame.kind == kind; });
  if (found == cpu.frames.rend()) return;
  const Frame frame = *found;
  cpu.frames.erase(std::prev(found.base()), cpu.frames.end());
  const uint64_t whole_ns = world_.now_ns - frame.begin_ns;
  // A timer's time belongs to the interrupt that runs it.
  const bool is_timer = kind == Frame::Kind::timer;
  if (!cpu.frames.empty()) cpu.frames.back().nested_ns += is_timer ? frame.nested_ns : whole_ns;
  if (is_timer) return;
  world_.tell(&Observer::on_interrupt, Interrupt{frame.name, kind == Frame::Kind::soft, cpu.number,
                                                 whole_ns - frame.nested_ns, cpu.running});
}

void Scheduler::complete_request(Cpu& cpu, ThreadId owner) {
  if (cpu.frames.empty()) {
    cpu.served = owner;
  } else {
    cpu.frames.back().cause = State::block;
  }
}

}  // namespace tracer::analysis
