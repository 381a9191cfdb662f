#pragma once

#include <vector>

#include "lib/base/fd.h"

namespace tracer::sessiond::bpf {

// Closing a perf event that has a program waits for the kernel's grace periods, about 110 ms each.
// So descriptors are handed to a process that does nothing but exit.
class Detacher {
 public:
  Detacher() = default;
  Detacher(const Detacher&) = delete;
  Detacher& operator=(const Detacher&) = delete;
  ~Detacher() { release(); }

  void add(Fd link) { links_.push_back(std::move(link)); }
  void release();

 private:
  std::vector<Fd> links_;
};

}  // namespace tracer::sessiond::bpf
