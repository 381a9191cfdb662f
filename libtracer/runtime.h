#pragma once

#include <pthread.h>

#include "libtracer/daemon_link.h"
#include "libtracer/library_thread.h"
#include "libtracer/state_dumps.h"

namespace tracer::library {

constexpr uint64_t never = UINT64_MAX;

using Identity = std::array<uint32_t, 3>;

inline Identity current_identity() { return {geteuid(), getuid(), getgid()}; }

// The library's state, apart from what probes read. `lock` guards it.
struct Runtime {
  [[nodiscard]] std::span<DaemonLink> active_links() { return {links.data(), link_count}; }
  [[nodiscard]] bool wants_threads() const {
    return link_count != 0 && pauses == 0 && may_start_threads;
  }

  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  bool initialized = false;
  EventTable events;
  std::array<DaemonLink, 2> links;  // the system's daemon and the user's, or TRACER_HOME's alone
  size_t link_count = 0;
  uint64_t instance_key = 0;
  uint64_t register_timeout_ns = 0;
  bool may_map_code = true;
  Identity identity{};  // the user that the rings were granted to
  StateDumps state_dumps;

  LibraryThread helper;
  LibraryThread worker;
  uint32_t pauses = 0;
  bool may_start_threads = true;
  bool synced = false;          // every daemon that answers has sent its rules for all events
  bool wait_timed_out = false;  // a wait for that timed out, and nothing has been heard since
  uint32_t progress = 0;        // a futex, raised when something changes that a thread may wait for
};

extern constinit Runtime runtime [[gnu::visibility("hidden")]];

class Locked {
 public:
  Locked() { pthread_mutex_lock(&runtime.lock); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { pthread_mutex_unlock(&runtime.lock); }
};

// Releases the lock for a while.
class Unlocked {
 public:
  Unlocked() { pthread_mutex_unlock(&runtime.lock); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { pthread_mutex_lock(&runtime.lock); }
};

// A thread that was cancelled inside the library would leave it locked.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

// Held throughout each call from the program.
struct ApiCall {
  ApiCall() = default;

  KeepErrno keep;
  Uncancellable uncancellable;
  Locked locked;
};

// Callers of these hold the lock. A wait releases it, and may end early.

void notify_progress();
void wait_for_progress(uint64_t timeout_ns = never);

// Waits for the daemons' rules, so that a running session gets the program's very next event.
void wait_for_rules();

}  // namespace tracer::library
