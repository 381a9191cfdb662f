#pragma once

#include "lib/analysis/model/world.h"

namespace tracer::analysis {

// What runs on each CPU, what interrupts it, and so what state each thread is in and why.
class Scheduler {
 public:
  static constexpr int32_t most_cpus = 8192;

  // An interrupt or a timer in progress.
  struct Frame {
    enum class Kind : uint8_t { hard, soft, timer };

    Kind kind;
    State cause;  // of what it wakes
    Name name;
    uint64_t begin_ns = 0;
    uint64_t nested_ns = 0;
  };
  struct Cpu {
    int16_t number = -1;
    bool has_events = false;
    bool is_idle = false;
    Thread* running = nullptr;  // null if it is idle, or nobody knows
    uint64_t since_ns = 0;
    IntervalId latest = 0;
    ThreadId served = nobody;   // whose disk request the running thread has just completed
    bool may_look_back = true;  // nothing has changed since `since_ns`, so the next switch tells
    std::vector<Frame> frames;
  };

  // Which events were enabled.
  struct Evidence {
    bool has_switches = false;
    bool has_waking = false;
    bool has_interrupts = false;
  };

  Scheduler(World& world, Evidence evidence) : world_(world), evidence_(evidence) {}

  // For each of the kernel's events. Null for a number out of range.
  Cpu* visit(int32_t number) {
    Cpu* cpu = find(number);
    return cpu != nullptr && cpu->has_events ? cpu : add_cpu(number);
  }
  Cpu* find(int32_t number) {
    return static_cast<size_t>(number) < cpus_.size() ? &cpus_[number] : nullptr;
  }
  [[nodiscard]] const std::vector<Cpu>& cpus() const { return cpus_; }
  // Switches that did not begin with the thread that the previous one ended with.
  [[nodiscard]] uint64_t broken_switches() const { return broken_switches_; }

  void switch_threads(Cpu& cpu, const Fields& fields);
  void wake(Cpu& cpu, Role role, const Fields& fields);
  void migrate(const Fields& fields);
  // An event shows that this thread runs here.
  void notice(Cpu& cpu, Thread& thread);
  void fork(const Thread& parent, Thread& child);
  void end_thread(Thread& thread);
  void lose_events(Cpu& cpu);
  void finish();

  void enter(Cpu& cpu, Frame frame);
  void leave(Cpu& cpu, Frame::Kind kind);
  void complete_request(Cpu& cpu, ThreadId owner);

 private:
  struct Cause {
    State state;
    IntervalId link = 0;
    Name source = 0;
  };

  Cpu* add_cpu(int32_t number);
  [[nodiscard]] bool is_seen(const Thread& thread) const {
    return !world_.is_partial || thread.is_followed;
  }
  [[nodiscard]] Cause cause_of_wake(const Cpu& cpu, const Thread& woken) const;
  [[nodiscard]] State own_doing(const Thread& woken) const;
  template <typename Change>
  void revise(IntervalId id, Change change);
  void close_interval(Thread& thread, Cause cause);
  void open_interval(Thread& thread, State state, uint64_t begin_ns, IntervalId link = 0);
  void make_ready(Thread& thread, int64_t cpu, bool was_woken);
  void forget(Thread& thread);
  void vacate(Cpu& cpu, bool is_idle, uint64_t since_ns);
  void occupy(Cpu& cpu, Thread& thread, uint64_t since_ns);
  void switch_out(Cpu& cpu, Thread* previous, const Fields& fields);
  void switch_in(Cpu& cpu, Thread& next, ThreadId previous);

  World& world_;
  Evidence evidence_;
  std::vector<Cpu> cpus_;
  uint64_t broken_switches_ = 0;
};

}  // namespace tracer::analysis
