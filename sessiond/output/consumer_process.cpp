#include "sessiond/output/consumer_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/consumer.h"

namespace tracer::sessiond {
namespace {

constexpr const char* consumer_name = "tracer-consumerd";

std::pair<Fd, Fd> make_sockets(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_errno("cannot make a socket for the consumer daemon");
  return {Fd(ends[0]), Fd(ends[1])};
}

// At a number that the child's own do not collide with.
Fd out_of_the_way(const Fd& file) {
  return Fd(fcntl(file.get(), F_DUPFD_CLOEXEC, consumer::control_socket + 1));
}

Fd open_program() {
  const std::string path = sibling_program(consumer_name);
  const Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) fail_errno("cannot start {}", in_quotes(path));
  return out_of_the_way(file);
}

bool is_stopped(pid_t child) {
  siginfo_t state{};
  return child != 0 && waitid(P_PID, child, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         state.si_pid != 0;
}

}  // namespace

ConsumerProcess::ConsumerProcess() : program_(open_program()) {
  start();
  supervisor_ = std::thread([this] { supervise(); });
}

ConsumerProcess::~ConsumerProcess() {
  resume();
  {
    const std::lock_guard lock(mutex_);
    restarts_ = false;
    shutdown(instance_.control->get(), SHUT_RDWR);
  }
  supervisor_.join();
}

void ConsumerProcess::start() {
  auto [ours, theirs] = make_sockets(SOCK_SEQPACKET);
  theirs = out_of_the_way(theirs);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), consumer::control_socket);
  std::string program = sibling_program(consumer_name);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  pid_t pid = 0;
  const std::string held = fmt::format("/proc/self/fd/{}", program_.get());
  const int error = posix_spawn(&pid, held.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("cannot start " + in_quotes(program), error);

  std::vector<std::weak_ptr<std::function<void()>>> listeners;
  {
    const std::lock_guard lock(mutex_);
    if (!restarts_) shutdown(ours.get(), SHUT_RDWR);
    instance_ = {pid, instance_.generation + 1, monotonic_ns(),
                 std::make_shared<Fd>(std::move(ours))};
    pinged_at_ = 0;
    listeners = listeners_;
  }
  restarted_.notify_all();
  for (const auto& known : listeners) {
    if (const auto listener = known.lock()) (*listener)();
  }
}

void ConsumerProcess::supervise() {
  pthread_setname_np(pthread_self(), "tracer-restart");
  for (bool has_failed = false;;) {
    // Every thread of the old one must be gone before the new one cuts its files back.
    int status = 0;
    const pid_t old = instance().pid;
    if (old != 0) waitpid(old, &status, 0);
    {
      const std::lock_guard lock(mutex_);
      instance_.pid = 0;
      if (!restarts_) return;
    }
    if (old != 0)
      log("the consumer daemon has ended with wait status {}; starting another", status);
    // One that failed by itself may well do so again.
    if (WTERMSIG(status) != SIGKILL) sleep_ns(100 * millisecond);
    try {
      start();
      has_failed = false;
    } catch (const Error& error) {
      if (!std::exchange(has_failed, true)) log_line(error.what());
    }
  }
}

ConsumerProcess::Instance ConsumerProcess::instance() const {
  const std::lock_guard lock(mutex_);
  return instance_;
}

Fd ConsumerProcess::connect(const Instance& instance, int timeout_ms) {
  auto [ours, theirs] = make_sockets(SOCK_STREAM);
  const int passed = theirs.get();
  pollfd control{instance.control->get(), POLLOUT, 0};
  while (send_some(control.fd, "c", 1, {&passed, 1}) < 0 && errno == EAGAIN &&
         poll(&control, 1, timeout_ms) != 0)
    continue;
  return std::move(ours);
}

bool ConsumerProcess::await_successor(uint64_t generation) {
  std::unique_lock lock(mutex_);
  restarted_.wait_for(lock, std::chrono::milliseconds(200),
                      [&] { return instance_.generation != generation; });
  return instance_.pid != 0 || is_exiting_;
}

void ConsumerProcess::on_restart(std::weak_ptr<std::function<void()>> listener) {
  const std::lock_guard lock(mutex_);
  std::erase_if(listeners_, [](const auto& known) { return known.expired(); });
  listeners_.push_back(std::move(listener));
}

// None of these system calls blocks.
bool ConsumerProcess::is_answering(uint64_t timeout_ns) {
  const std::lock_guard lock(mutex_);
  if (is_stopped(instance_.pid)) return false;
  const int control = instance_.control->get();
  char ping = 0;
  if (recv(control, &ping, 1, MSG_DONTWAIT) == 1) pinged_at_ = 0;
  const bool is_new = pinged_at_ == 0;
  if (is_new) pinged_at_ = monotonic_ns();
  if (is_new || is_ping_unsent_) is_ping_unsent_ = send_some(control, &ping, 1) != 1;
  return monotonic_ns() - pinged_at_ < timeout_ns;
}

std::string ConsumerProcess::describe_silence() const {
  const pid_t pid = instance().pid;
  if (pid == 0) return "the consumer daemon cannot be started (see the daemon's log)";
  if (is_stopped(pid))
    return fmt::format("the consumer daemon is stopped ('kill -CONT {}' continues it)", pid);
  return fmt::format("the consumer daemon does not answer ('kill -KILL {}' replaces it)", pid);
}

void ConsumerProcess::resume() {
  const std::lock_guard lock(mutex_);
  is_exiting_ = true;
  if (instance_.pid != 0) kill(instance_.pid, SIGCONT);
}

}  // namespace tracer::sessiond
