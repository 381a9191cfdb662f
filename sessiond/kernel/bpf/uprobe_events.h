#pragma once

#include "lib/base/fd.h"
#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::bpf {

// One session's user-space probes, as events in tracefs. A probe that perf itself makes cannot be
// inherited: the kernel would read its path from the memory of the process that forks.
//
// A definition places no breakpoint, but it holds its file. So a process, `tracer-detach`, waits
// until this object or the daemon is gone, and then removes them all.
class UprobeEvents {
 public:
  // Returns the new event's id.
  uint32_t define(const kernel::Uprobe& probe);

  // The daemon's program runs as that process if this is its first argument.
  static constexpr std::string_view remover_option = "--remove-probes";
  static int run_remover(const std::string& system);

 private:
  void start();

  Fd tracefs_;
  Fd remover_;  // a pipe, with a byte for each definition
  std::string system_;
  uint64_t count_ = 0;
};

}  // namespace tracer::sessiond::bpf
