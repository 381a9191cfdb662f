#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::sessiond::kernel {

// In rising order. There is at least one.
std::vector<uint32_t> online_cpus();

// Hears of each CPU that comes online, in a thread of its own. A perf event ends with its CPU, so
// whoever had one must open it again.
class CpuHotplug {
 public:
  explicit CpuHotplug(std::function<void(uint32_t cpu)> on_online);
  CpuHotplug(const CpuHotplug&) = delete;
  CpuHotplug& operator=(const CpuHotplug&) = delete;
  ~CpuHotplug();

 private:
  void listen();

  std::function<void(uint32_t)> on_online_;
  Fd uevents_;
  Fd ending_;
  std::thread thread_;
};

}  // namespace tracer::sessiond::kernel
