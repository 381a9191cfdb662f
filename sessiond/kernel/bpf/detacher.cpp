#include "sessiond/kernel/bpf/detacher.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

namespace tracer::sessiond::bpf {
namespace {

// A sanitizer would take _exit for the end of the daemon, and report its threads.
[[noreturn]] void exit_child(int status) {
  syscall(SYS_exit_group, status);
  __builtin_unreachable();
}

// Runs after a fork in a threaded process, so it makes only system calls. `kept` is sorted.
[[noreturn]] void hold_until_released(const std::vector<int>& kept, int signal) {
  prctl(PR_SET_NAME, "tracer-detach");
  int next = 0;
  for (const int fd : kept) {
    if (fd > next) syscall(SYS_close_range, next, fd - 1, 0);
    next = fd + 1;
  }
  syscall(SYS_close_range, next, ~0U, 0);
  char ignored = 0;
  exit_child(read(signal, &ignored, 1) == 0 ? 0 : 1);
}

}  // namespace

void Detacher::release() {
  std::array<int, 2> ends{};
  if (links_.empty() || pipe2(ends.data(), O_CLOEXEC) != 0) {
    links_.clear();
    return;
  }
  const Fd released(ends[0]);
  const Fd releasing(ends[1]);
  std::vector<int> kept{released.get()};
  for (const Fd& link : links_) kept.push_back(link.get());
  std::ranges::sort(kept);

  // The last close is the slow one, so the child between, and then this process, close first.
  const pid_t child = _Fork();
  if (child == 0) {
    if (_Fork() == 0) hold_until_released(kept, released.get());
    exit_child(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
  links_.clear();
}

}  // namespace tracer::sessiond::bpf
