#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "lib/base/fd.h"

namespace tracer::sessiond {

class State;

// Rotates sessions on their schedules. It has no thread until there is a schedule, and wakes only
// when a timer is due or the consumer says that a chunk has grown.
class RotationScheduler {
 public:
  explicit RotationScheduler(State& state) : state_(state) {}
  RotationScheduler(const RotationScheduler&) = delete;
  RotationScheduler& operator=(const RotationScheduler&) = delete;
  ~RotationScheduler();

  // These are for the running command.
  void start();
  // Has it look at the sessions again, if it was started.
  void wake() const;

  // No rotation runs while this is held. It is for removing a session, which an exiting daemon
  // does outside any command. Taken after the command mutex, and before the state's.
  [[nodiscard]] std::unique_lock<std::mutex> pause() { return std::unique_lock(working_); }

 private:
  void run();
  // Returns the time until the next is due.
  uint64_t rotate_those_due();

  State& state_;
  Fd alarm_;  // an eventfd
  std::mutex working_;
  std::atomic<bool> ending_ = false;
  std::thread thread_;
};

}  // namespace tracer::sessiond
