#pragma once

#include <sys/types.h>

#include "lib/base/fd.h"

namespace tracer::cli {

// Starts a transient session daemon for this user's own instance, and returns when that one or
// another is ready.
void launch_daemon();

// Waits for a process that need not be a child. Make it while the process is known to live.
class ExitWatch {
 public:
  explicit ExitWatch(pid_t pid);
  void wait() const;

 private:
  [[nodiscard]] bool is_reaped() const;

  pid_t pid_;
  Fd process_;
};

}  // namespace tracer::cli
