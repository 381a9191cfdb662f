#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <span>
#include <thread>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "sessiond/kernel/state/code_mappings.h"

namespace tracer::sessiond::kernel {

// Learns from perf of each fork, exec and mapping of code while it lives, also in a process that is
// gone a moment later.
class MappingWatch {
 public:
  using Wants = std::function<bool(int32_t pid)>;
  using Deliver = std::function<void(std::span<const StateEvent>)>;
  // Hears of the wanted processes that were born or have called exec. May be empty.
  using OnProcesses = std::function<void(const std::vector<int32_t>& pids)>;

  // Watches `command` and all that it starts, or every process if that is 0. The functions run in a
  // thread of the watch's. What the kernel could not report is added to `missed`.
  MappingWatch(pid_t command, const Credentials& user, std::atomic<uint64_t>& missed, Wants wants,
               Deliver deliver, OnProcesses on_processes);
  MappingWatch(const MappingWatch&) = delete;
  MappingWatch& operator=(const MappingWatch&) = delete;
  // Delivers the rest.
  ~MappingWatch();

  // For a CPU that has come online.
  void add_cpu(uint32_t cpu);

 private:
  struct Buffer {
    explicit Buffer(Fd opened);
    // Whole records.
    [[nodiscard]] std::string take() const;

    Fd event;
    SharedMapping memory;
  };

  void stop();
  void watch();
  void drain();

  pid_t command_;
  const Credentials& user_;
  std::atomic<uint64_t>& missed_;
  Wants wants_;
  Deliver deliver_;
  OnProcesses on_processes_;
  std::map<uint32_t, Buffer> buffers_;  // by CPU
  Fd ending_;
  std::thread thread_;
};

}  // namespace tracer::sessiond::kernel
