#include "sessiond/server/event_loop.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>

#include "lib/base/time.h"
#include "lib/base/unix_socket.h"
#include "sessiond/apps/doorbells.h"

namespace tracer::sessiond {
namespace {

constexpr uint64_t for_ever = UINT64_MAX;

Fd accept_from(int listener) {
  Fd socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  // The connection stays queued, so without a pause this would spin until a descriptor is free.
  if (!socket && (errno == EMFILE || errno == ENFILE)) sleep_ns(10 * millisecond);
  return socket;
}

}  // namespace

Fd EventLoop::block_ending_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT}) {
    (void)signal(number, SIG_DFL);  // the starter may have ignored it
    sigaddset(&signals, number);
  }
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  for (const int number : {SIGHUP, SIGPIPE, SIGXFSZ}) (void)signal(number, SIG_IGN);
  (void)signal(SIGCHLD, SIG_DFL);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

EventLoop::EventLoop(RunFolder& folder, State& state, CommandServer& commands, Fd signals)
    : folder_(folder), state_(state), commands_(commands), signals_(std::move(signals)) {
  watch(folder.applications(), EPOLLIN, application_listener);
  watch(signals_.get(), EPOLLIN, ending);
  watch(commands.exit_fd(), EPOLLIN, ending);
  watch(state.consumer.watch_fd(), EPOLLIN, consumer_death);
}

void EventLoop::watch(int fd, uint32_t events, Source source) const {
  epoll_event event{events, {.u64 = source}};
  if (epoll_ctl(state_.poller.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    fail_errno("cannot watch a descriptor");
  }
}

size_t EventLoop::registered_applications() const {
  const State::Lock lock(state_.mutex);
  return state_.registered_applications();
}

void EventLoop::gather_applications() {
  const size_t expected = std::ranges::count_if(find_doorbells(), [](const Doorbell& doorbell) {
    return doorbell.is_ours() && doorbell.ring();
  });
  const uint64_t deadline = monotonic_ns() + 500 * millisecond;
  while (!ending_ && registered_applications() < expected && monotonic_ns() < deadline) {
    turn(10 * millisecond);
  }
}

void EventLoop::run() {
  watch(folder_.commands(), EPOLLIN, command_listener);
  constexpr uint64_t starter_patience = 10 * second;
  const uint64_t deadline = monotonic_ns() + starter_patience;
  while (!ending_ && monotonic_ns() < deadline)
    turn(deadline - std::min(deadline, monotonic_ns()) + millisecond);
  commands_.exit_if_unused();
  while (!ending_) turn(for_ever);
}

uint64_t EventLoop::tick_if_due() {
  const State::Lock lock(state_.mutex);
  const uint64_t now = monotonic_ns();
  if (next_tick_ != for_ever && now >= next_tick_) {
    state_.tick();
    next_tick_ = for_ever;
  }
  if (state_.needs_ticks) next_tick_ = std::min(next_tick_, now + second);
  return next_tick_ == for_ever ? for_ever : next_tick_ - now + millisecond;
}

void EventLoop::turn(uint64_t timeout_ns) {
  timeout_ns = std::min(timeout_ns, tick_if_due());
  std::array<epoll_event, 64> events{};
  const int count =
      epoll_wait(state_.poller.get(), events.data(), events.size(),
                 timeout_ns == for_ever ? -1 : static_cast<int>(timeout_ns / millisecond));
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const uint64_t source = event.data.u64;
    if (source >= State::first_application_number) {
      const State::Lock lock(state_.mutex);
      state_.attend(source);
    } else if (source == application_listener) {
      accept_application();
    } else if (source == command_listener) {
      if (Fd client = accept_from(folder_.commands())) commands_.add_client(std::move(client));
    } else if (source == consumer_death) {
      state_.consumer.revive();
    } else {
      ending_ = true;
    }
  }
}

void EventLoop::accept_application() {
  Fd socket = accept_from(folder_.applications());
  if (!socket || (geteuid() != 0 && peer_credentials(socket.get()).uid != geteuid())) return;
  const State::Lock lock(state_.mutex);
  state_.add_application(std::move(socket));
}

}  // namespace tracer::sessiond
