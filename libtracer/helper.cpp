#include "libtracer/helper.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>

#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"
#include "libtracer/rcu.h"
#include "libtracer/runtime.h"
#include "libtracer/sanitizers.h"

namespace tracer::library {
namespace {

// Other threads share no descriptor with the helper, so they wake it by a signal that is sent to
// it alone, stays blocked, and that Linux itself never raises.
constexpr int wake_signal = SIGSTKFLT;

pid_t helper_id = 0;  // while it runs

// The application can then neither see nor close the helper's descriptors, nor pass them on.
void take_private_descriptor_table() {
  constexpr unsigned unshare_first = 2;  // CLOSE_RANGE_UNSHARE
  if (syscall(SYS_close_range, 0, ~0U, unshare_first) == 0 || unshare(CLONE_FILES) != 0) return;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  for (rlim_t fd = 0; fd < std::min<rlim_t>(limit.rlim_cur, 65536); ++fd) syscall(SYS_close, fd);
}

// ThreadSanitizer believes that all threads share one table. It would mistake the helper's
// descriptors for the program's that have the same numbers, and report races on them.
void occupy_low_descriptors() {
  constexpr rlim_t enough = 32;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const long filler = syscall(SYS_eventfd2, 0, EFD_CLOEXEC);
  if (filler != 0) {
    syscall(SYS_close, filler);  // the table is not private after all
    return;
  }
  for (rlim_t fd = 1; fd + enough < std::min<rlim_t>(limit.rlim_cur, 16384); ++fd) {
    syscall(SYS_dup, filler);
  }
}

Fd open_wake_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, wake_signal);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

// An abstract socket. A daemon that starts finds it in /proc/net/unix and sends it a datagram.
Fd open_doorbell() {
  Fd doorbell(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const unsigned long long unique = monotonic_ns() << 22U ^ getpid();
  const int length =
      snprintf(&address.sun_path[1], sizeof address.sun_path - 1, rendezvous::doorbell_format,
               static_cast<unsigned long long>(runtime.instance_key), geteuid(), unique);
  // If this fails, the retries still find the daemon.
  (void)bind(doorbell.get(), reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + length);
  return doorbell;
}

// Unlike pthread_sigmask, this reaches the signal by which glibc spreads setuid to every thread.
void set_raw_signal_mask(const sigset_t& mask, sigset_t* before) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, _NSIG / 8);
}

class Helper {
 public:
  explicit Helper(bool after_fork) : connect_at_(after_fork ? started_ + 5 * millisecond : 0) {}

  void run() {
    while (runtime.helper.should_run()) {
      check_credentials();
      if (monotonic_ns() >= connect_at_) connect();
      exchange();
      // Opened only after the first sync, which the program may be waiting for. Then connect
      // again, since a daemon may have started in between.
      if (runtime.synced && !doorbell_ && !tried_doorbell_) {
        doorbell_ = open_doorbell();
        tried_doorbell_ = true;
        connect_at_ = 0;
        continue;
      }
      const bool has_mapped = map_some_pages();
      reclaim_delay_ = reclaim() ? std::clamp(2 * reclaim_delay_, millisecond, 60 * second) : 0;
      mapped_at_ = has_mapped ? monotonic_ns() : mapped_at_;
      if (!has_mapped) sleep();
    }
    for (DaemonLink& link : runtime.active_links()) link.close_connection();
  }

 private:
  // glibc signals every thread on setuid, which ends the helper's sleep.
  void check_credentials() {
    const Identity identity = current_identity();
    if (identity == runtime.identity) return;
    runtime.identity = identity;
    invalidate_contexts();
    for (DaemonLink& link : runtime.active_links()) link.disconnect();
    doorbell_.reset();
    tried_doorbell_ = false;
    connect_at_ = 0;
  }

  void connect() {
    connect_at_ = never;
    has_tried_ = true;
    for (DaemonLink& link : runtime.active_links()) {
      if (!link.is_connected()) link.connect();
    }
  }

  void exchange() {
    for (DaemonLink& link : runtime.active_links()) {
      const bool was_connected = link.is_connected();
      link.exchange();
      if (link.is_connected()) continue;
      // Retry, since a daemon in another network namespace cannot reach the doorbell.
      const uint64_t now = monotonic_ns();
      if (was_connected) started_ = now;
      connect_at_ = std::min(connect_at_, now + (now - started_ < 60 * second ? 1 : 5) * second);
    }
    const bool synced = has_tried_ && std::ranges::all_of(runtime.active_links(), [](auto& link) {
                          return !link.is_connected() || link.is_synced();
                        });
    if (!std::exchange(runtime.synced, synced) && synced) {
      runtime.wait_timed_out = false;
      __atomic_fetch_add(&runtime.progress, 1, __ATOMIC_RELEASE);
      const Unlocked unlocked;  // or the program would wake only to wait for the lock
      futex_wake(&runtime.progress);
    }
  }

  // Only this thread changes the grants, so it reads them without the lock.
  static bool map_some_pages() {
    const Unlocked unlocked;
    bool has_mapped = false;
    for (const DaemonLink& link : runtime.active_links())
      has_mapped |= link.grants().map_some_pages();
    return has_mapped;
  }

  void sleep() {
    std::array<pollfd, 4> watched{{{wake_.get(), POLLIN, 0}, {doorbell_.get(), POLLIN, 0}}};
    size_t count = 2;
    for (const DaemonLink& link : runtime.active_links()) watched[count++] = link.poll_request();
    const uint64_t now = monotonic_ns();
    uint64_t duration = connect_at_ == never ? never : connect_at_ - std::min(now, connect_at_);
    if (reclaim_delay_ != 0) duration = std::min(duration, reclaim_delay_);
    // A ring that has just grown will probably grow further.
    if (mapped_at_ != 0 && now - mapped_at_ < 4 * second)
      duration = std::min(duration, now - mapped_at_ + millisecond);
    if (!wake_) duration = std::min(duration, 50 * millisecond);

    const Unlocked unlocked;
    const timespec timeout = to_timespec(duration);
    // A setuid now either shows in the comparison or interrupts the poll.
    sigset_t all;
    sigset_t usual{};
    std::memset(&all, 0xff, sizeof all);
    set_raw_signal_mask(all, &usual);
    const bool failed =
        current_identity() == runtime.identity &&
        ppoll(watched.data(), count, duration == never ? nullptr : &timeout, &usual) < 0 &&
        errno != EINTR;
    set_raw_signal_mask(usual, nullptr);
    if (failed) sleep_ns(50 * millisecond);
    signalfd_siginfo ignored{};
    for (const pollfd& source : std::span(watched).first<2>()) {
      if (source.revents != 0 && read(source.fd, &ignored, sizeof ignored) >= 0) connect_at_ = 0;
    }
  }

  uint64_t started_ = monotonic_ns();
  uint64_t connect_at_;
  uint64_t reclaim_delay_ = 0;
  uint64_t mapped_at_ = 0;
  Fd wake_ = open_wake_signal();
  Fd doorbell_;
  bool tried_doorbell_ = false;
  bool has_tried_ = false;
};

template <bool AfterFork>
void run_helper() {
  take_private_descriptor_table();
  if (under_thread_sanitizer()) occupy_low_descriptors();
  prctl(PR_SET_NAME, "tracer");
  store_relaxed(helper_id, gettid());
  Helper(AfterFork).run();
  forget_helper();
}

}  // namespace

int start_helper(bool after_fork) {
  constexpr size_t stack_size = size_t{512} << 10U;  // small, for mlockall
  runtime.synced = false;
  return runtime.helper.start(after_fork ? run_helper<true> : run_helper<false>, stack_size);
}

void wake_helper() { runtime.helper.signal(wake_signal); }

void wake_helper_from_probe() {
  const KeepErrno keep;
  if (const pid_t id = load_relaxed(helper_id)) syscall(SYS_tgkill, getpid(), id, wake_signal);
}

void forget_helper() { store_relaxed(helper_id, 0); }

void stop_helper() { runtime.helper.stop(wake_helper); }

}  // namespace tracer::library
