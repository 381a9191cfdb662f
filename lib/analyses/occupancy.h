#pragma once

#include <deque>

#include "lib/analyses/analysis.h"
#include "lib/trackers/scheduler.h"

namespace tracer::analyses {

// Who ran on each CPU lately: back to where the longest wait for a CPU that is still going on
// began.
class Occupancy {
 public:
  struct Slice {
    uint64_t begin_ns;
    uint64_t end_ns;
    ThreadId thread;
    int8_t priority;
  };

  explicit Occupancy(const Model& model) : model_(model) {}

  void add(CpuId cpu, const Slice& slice) {
    if (static_cast<size_t>(cpu) >= slices_.size()) slices_.resize(cpu + 1);
    slices_[cpu].push_back(slice);
    if (--until_trim_ == 0) trim();
  }

  // Each slice, cut to that time. What is left over is no thread's.
  template <typename Visit>
  void for_each(CpuId id, uint64_t begin_ns, uint64_t end_ns, Visit visit) const {
    uint64_t left_ns = end_ns - begin_ns;
    const auto take = [&](const Slice& slice) {
      const uint64_t from = std::max(slice.begin_ns, begin_ns);
      const uint64_t time =
          std::min(std::max(std::min(slice.end_ns, end_ns), from) - from, left_ns);
      left_ns -= time;
      if (time != 0) visit(slice.thread, slice.priority, time);
    };
    if (id >= 0) {
      const Cpu& cpu = model_.cpus[id];
      if (cpu.running != nullptr)
        take({cpu.since_ns, end_ns, cpu.running->id, cpu.running->priority});
      if (cpu.is_idle) take({cpu.since_ns, end_ns, idle_thread, 0});
    }
    if (static_cast<size_t>(id) < slices_.size()) {
      const std::deque<Slice>& slices = slices_[id];
      for (auto slice = slices.rbegin(); slice != slices.rend() && slice->end_ns > begin_ns;
           ++slice)
        take(*slice);
    }
    if (left_ns != 0) visit(no_thread, int8_t{0}, left_ns);
  }

 private:
  void trim() {
    constexpr size_t max_slices = 1U << 23U;
    const uint64_t oldest_ns = oldest_ready_ns(model_);
    until_trim_ = min_batch;
    for (const Machine& machine : model_.machines)
      until_trim_ += machine.find<Threads>()->living.size();
    for (std::deque<Slice>& slices : slices_) {
      while (slices.size() > 1 &&
             (slices.front().end_ns < oldest_ns || slices.size() > max_slices / slices_.size()))
        slices.pop_front();
    }
  }

  static constexpr size_t min_batch = 4096;

  const Model& model_;
  std::vector<std::deque<Slice>> slices_;  // by CPU
  size_t until_trim_ = min_batch;
};

}  // namespace tracer::analyses
