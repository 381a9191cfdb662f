#pragma once

#include <deque>

#include "lib/analysis/model/scheduler.h"

namespace tracer::analysis {

// Who ran on each CPU lately: back to where the longest wait for a CPU that is still going on
// began.
class Occupancy {
 public:
  struct Turn {
    uint64_t begin_ns;
    uint64_t end_ns;
    ThreadId thread;
    int8_t priority;
  };

  Occupancy(const World& world, const Scheduler& scheduler)
      : world_(world), scheduler_(scheduler) {}

  void add(int16_t cpu, const Turn& turn) {
    if (static_cast<size_t>(cpu) >= turns_.size()) turns_.resize(cpu + 1);
    turns_[cpu].push_back(turn);
    if (++since_trim_ > world_.living.size() + 4096) trim();
  }

  // Each turn, cut to that time. What is left over is nobody's.
  template <typename Visit>
  void for_each(int16_t number, uint64_t begin_ns, uint64_t end_ns, Visit visit) const {
    uint64_t left_ns = end_ns - begin_ns;
    const auto take = [&](const Turn& turn) {
      const uint64_t from = std::max(turn.begin_ns, begin_ns);
      const uint64_t time = std::min(std::max(std::min(turn.end_ns, end_ns), from) - from, left_ns);
      left_ns -= time;
      if (time != 0) visit(turn.thread, turn.priority, time);
    };
    if (static_cast<size_t>(number) < scheduler_.cpus().size()) {
      const Scheduler::Cpu& cpu = scheduler_.cpus()[number];
      if (cpu.running != nullptr)
        take({cpu.since_ns, end_ns, cpu.running->id, cpu.running->priority});
      if (cpu.is_idle) take({cpu.since_ns, end_ns, idle_thread, 0});
    }
    if (static_cast<size_t>(number) < turns_.size()) {
      const std::deque<Turn>& turns = turns_[number];
      for (auto turn = turns.rbegin(); turn != turns.rend() && turn->end_ns > begin_ns; ++turn)
        take(*turn);
    }
    if (left_ns != 0) visit(nobody, int8_t{0}, left_ns);
  }

 private:
  void trim() {
    constexpr size_t most_turns = 1U << 23U;
    uint64_t oldest_ns = world_.now_ns;
    for (const auto& [tid, thread] : world_.living) {
      if (thread.state == State::preempted) oldest_ns = std::min(oldest_ns, thread.ready_ns);
    }
    for (std::deque<Turn>& turns : turns_) {
      while (turns.size() > 1 &&
             (turns.front().end_ns < oldest_ns || turns.size() > most_turns / turns_.size()))
        turns.pop_front();
    }
    since_trim_ = 0;
  }

  const World& world_;
  const Scheduler& scheduler_;
  std::vector<std::deque<Turn>> turns_;  // by CPU
  size_t since_trim_ = 0;
};

}  // namespace tracer::analysis
