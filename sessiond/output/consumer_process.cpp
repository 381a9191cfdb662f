#include "sessiond/output/consumer_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/protocol/connection.h"
#include "lib/protocol/consumer.h"

namespace tracer::sessiond {
namespace {

// A request that kills every consumer must not be repeated for ever.
constexpr int most_attempts = 10;
constexpr const char* program_name = "tracer-consumerd";

// Returns the child's end, at a number that the child's own do not collide with.
template <typename Pointer>
Fd make_link(Pointer& ours) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make a socket for the consumer daemon");
  }
  ours = std::make_unique<Connection>(Fd(ends[0]), "the consumer daemon");
  const Fd theirs(ends[1]);
  return Fd(fcntl(theirs.get(), F_DUPFD_CLOEXEC, consumer::slow_socket + 1));
}

Fd open_program() {
  const std::string path = sibling_program(program_name);
  const Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) fail_errno("cannot start {}", in_quotes(path));
  return Fd(fcntl(file.get(), F_DUPFD_CLOEXEC, consumer::slow_socket + 1));
}

[[noreturn]] void give_up() { fail("the consumer daemon keeps dying; see the daemon's log"); }

}  // namespace

ConsumerProcess::ConsumerProcess()
    : program_(open_program()), watch_(epoll_create1(EPOLL_CLOEXEC)) {
  start();
}

ConsumerProcess::~ConsumerProcess() {
  quick_.reset();
  slow_.reset();
  if (pid_ != 0) waitpid(pid_, nullptr, 0);
}

void ConsumerProcess::start() {
  const Fd quick = make_link(quick_);
  const Fd slow = make_link(slow_);
  epoll_event hang_up{EPOLLRDHUP, {}};
  if (epoll_ctl(watch_.get(), EPOLL_CTL_ADD, quick_->fd(), &hang_up) != 0)
    fail_errno("cannot watch the consumer daemon");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, quick.get(), consumer::quick_socket);
  posix_spawn_file_actions_adddup2(&actions, slow.get(), consumer::slow_socket);
  std::string program = sibling_program(program_name);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  pid_t pid = 0;
  const std::string held = fmt::format("/proc/self/fd/{}", program_.get());
  const int error = posix_spawn(&pid, held.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start " + in_quotes(program), error);
  pid_ = pid;
}

void ConsumerProcess::restart() {
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    // Every thread of the old one must be gone before the new one cuts its files back.
    if (const pid_t old = pid_.exchange(0); old != 0) {
      int status = 0;
      kill(old, SIGKILL);
      waitpid(old, &status, 0);
      log("the consumer daemon has ended with wait status {}; starting another", status);
    }
    sleep_ns(attempt * 20 * millisecond);
    try {
      start();
      for (const auto& [key, request] : history_) request(*quick_);
      return;
    } catch (const Error& error) {
      if (attempt == 0) log("cannot set the consumer daemon up again: {}", error.what());
      shutdown(quick_->fd(), SHUT_RDWR);  // one that is half set up must serve nobody
    }
  }
  give_up();
}

void ConsumerProcess::revive() {
  const std::lock_guard lock(mutex_);
  pollfd link{quick_->fd(), POLLRDHUP, 0};
  try {
    if (poll(&link, 1, 0) == 1) restart();
  } catch (const Error& error) {
    log_line(error.what());  // the rings keep their events, and the hang-up brings another try
  }
}

void ConsumerProcess::ask(const Request& request, const Remember& remember) {
  const std::lock_guard lock(mutex_);
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    try {
      request(*quick_);
    } catch (const ConnectionLost&) {
      restart();
      continue;
    }
    if (remember) remember(history_);
    return;
  }
  give_up();
}

void ConsumerProcess::ask_slowly(const Request& request, const Remember& remember) {
  std::unique_lock lock(mutex_);
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::shared_ptr<Connection> connection = slow_;
    bool is_done = true;
    lock.unlock();
    try {
      request(*connection);
    } catch (const ConnectionLost&) {
      is_done = false;
    }
    lock.lock();
    // A successor that was set up meanwhile knows nothing of the request.
    if (connection != slow_) continue;
    if (!is_done) {
      restart();
      continue;
    }
    if (remember) remember(history_);
    return;
  }
  give_up();
}

}  // namespace tracer::sessiond
