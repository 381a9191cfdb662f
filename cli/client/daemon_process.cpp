#include "cli/client/daemon_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "cli/process/process.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/time.h"

namespace tracer::cli {
namespace {

// The daemon inherits neither our terminal, nor our signal settings, nor any descriptor that a
// caller may be waiting to see closed.
void spawn_detached(const std::string& program, const Fd& ready) {
  constexpr int ready_number = 3;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ready.get(), ready_number);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, ready_number + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::vector<std::string> words{program, "--ready-fd", std::to_string(ready_number),
                                       "--transient"};
  const int error = posix_spawn(nullptr, program.c_str(), &actions, &attributes,
                                argument_vector(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start " + in_quotes(program), error);
}

}  // namespace

void launch_daemon() {
  Pipe ready;
  spawn_detached(sibling_program("tracer-sessiond"), ready.writer);
  ready.writer.reset();
  const std::string error = read_to_end(ready.reader);
  if (!error.empty()) {
    fail("the session daemon did not start: {}", join(split(error, '\n'), "; "));
  }
}

ExitWatch::ExitWatch(pid_t pid)
    : pid_(pid), process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

bool ExitWatch::is_reaped() const {
  return waitpid(pid_, nullptr, WNOHANG) == pid_ || (kill(pid_, 0) != 0 && errno == ESRCH);
}

void ExitWatch::wait() const {
  if (pid_ <= 0) return;  // it lives in a namespace that we cannot see
  if (process_) {
    pollfd ended{process_.get(), POLLIN, 0};
    while (poll(&ended, 1, -1) < 0 && errno == EINTR) {
    }
  }
  // Its id lingers until its parent reaps it, which a container's first process may never do.
  const uint64_t deadline = monotonic_ns() + (process_ ? 50 * millisecond : 10 * second);
  while (!is_reaped() && monotonic_ns() < deadline) sleep_ns(millisecond);
}

}  // namespace tracer::cli
