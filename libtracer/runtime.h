#pragma once

#include <pthread.h>

#include "libtracer/daemon_link.h"

namespace tracer::library {

// All that the library knows, apart from what probes read. `lock` guards it.
struct Runtime {
  [[nodiscard]] std::span<DaemonLink> active_links() { return {links.data(), link_count}; }

  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  bool initialized = false;
  EventTable events;
  std::array<DaemonLink, 2> links;  // the system's daemon and the user's, or TRACER_HOME's alone
  size_t link_count = 0;
  uint64_t instance_key = 0;
  uint64_t wait_limit_ns = 0;
  bool may_map_code = true;

  pthread_t helper{};
  bool helper_runs = false;
  bool helper_must_stop = false;
  bool settled = false;   // every daemon that answers has sent its rules for all events
  bool gave_up = false;   // a wait for that timed out, and nothing has been heard since
  uint32_t progress = 0;  // a futex, raised when `settled` is set
};

extern constinit Runtime runtime [[gnu::visibility("hidden")]];

class Locked {
 public:
  Locked() { pthread_mutex_lock(&runtime.lock); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { pthread_mutex_unlock(&runtime.lock); }
};

// Lets go of the lock for a while.
class Unlocked {
 public:
  Unlocked() { pthread_mutex_unlock(&runtime.lock); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { pthread_mutex_lock(&runtime.lock); }
};

}  // namespace tracer::library
