#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <thread>
#include <vector>

#include "lib/base/time.h"
#include "sessiond/common/executor.h"

namespace tracer::sessiond {

// The consumer daemon, as a child of this one. If it dies, another is started. Any thread may call
// this.
class ConsumerProcess {
 public:
  // How long a consumer may be silent before a command stops waiting for it. One that a signal has
  // stopped is not waited for at all.
  static constexpr uint64_t status_timeout = second;
  static constexpr uint64_t command_timeout = 5 * second;

  ConsumerProcess();
  ConsumerProcess(const ConsumerProcess&) = delete;
  ConsumerProcess& operator=(const ConsumerProcess&) = delete;
  // Waits while it finishes its traces.
  ~ConsumerProcess();

  struct Instance {
    pid_t pid = 0;  // 0 between two consumers
    uint64_t generation = 0;
    uint64_t started = 0;
    std::shared_ptr<const Fd> control;
  };
  [[nodiscard]] Instance instance() const;

  // A new connection. It is closed at the other end if the consumer is dead, or has had no room for
  // it within `timeout_ms`; -1 is for ever.
  static Fd connect(const Instance& instance, int timeout_ms);
  // Waits a moment for the one after `generation`. False if no consumer runs, but one still may.
  bool await_successor(uint64_t generation);
  // `listener` is called after each restart, for as long as it exists. It must not block.
  void on_restart(std::weak_ptr<std::function<void()>> listener);

  // Never waits.
  bool is_answering(uint64_t timeout_ns = command_timeout);
  // Waits for as long as the consumer answers, which may be as long as a disk takes. Returns
  // whether the future is ready.
  template <typename T>
  bool await(const Future<T>& future) {
    while (!is_ready(future, 10 * millisecond)) {
      if (!is_answering()) return false;
    }
    return true;
  }
  // Says that it does not answer, and what to do.
  [[nodiscard]] std::string describe_silence() const;

  // For an exiting daemon, whose traces must be completed: continues a stopped consumer.
  void resume();

 private:
  void start();
  void supervise();

  Fd program_;  // held, so that a successor is of our version also after an upgrade

  mutable std::mutex mutex_;  // guards what follows
  std::condition_variable restarted_;
  Instance instance_;
  uint64_t pinged_at_ = 0;  // 0: the latest ping has its answer
  bool is_ping_unsent_ = false;
  bool is_exiting_ = false;
  bool restarts_ = true;
  std::vector<std::weak_ptr<std::function<void()>>> listeners_;

  std::thread supervisor_;
};

}  // namespace tracer::sessiond
