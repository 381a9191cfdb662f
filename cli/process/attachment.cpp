#include "cli/process/attachment.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>

#include "lib/base/error.h"
#include "lib/base/time.h"

namespace tracer::cli {

Attachment::Attachment(const std::vector<int32_t>& pids) {
  for (const int32_t pid : pids) {
    if (processes_.emplace_back(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))) continue;
    if (errno == ESRCH) fail("--pid: there is no process {}", pid);
    if (errno == EINVAL || errno == ENOENT)
      fail("--pid: {} is a thread; give the id of its process", pid);
    fail_errno("--pid: cannot watch process {}", pid);
  }
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&ending, number);
  signals_.reset(signalfd(-1, &ending, SFD_CLOEXEC));
  if (!signals_) fail_errno("cannot wait for a signal");
  sigaddset(&ending, SIGPIPE);  // the summary may have no reader
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
}

void Attachment::wait(std::optional<uint64_t> duration_ns) const {
  const uint64_t begin = monotonic_ns();
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const Fd& process : processes_) watched.push_back({process.get(), POLLIN, 0});
  while (processes_.empty() || watched.size() > 1) {
    const uint64_t duration = duration_ns.value_or(0);
    const timespec left = to_timespec(duration - std::min(duration, monotonic_ns() - begin));
    if (ppoll(watched.data(), watched.size(), duration_ns ? &left : nullptr, nullptr) == 0 ||
        watched[0].revents != 0)
      return;
    std::erase_if(watched, [](const pollfd& one) { return one.revents != 0; });
  }
}

}  // namespace tracer::cli
