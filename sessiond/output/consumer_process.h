#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "lib/base/fd.h"

namespace tracer {
class Connection;
}

namespace tracer::sessiond {

// The consumer daemon, as a child of this one. If it dies, another is started and is told again
// all that built up the first one's state. The request that was under way is then repeated.
class ConsumerProcess {
 public:
  using Request = std::function<void(Connection&)>;

  // The order in which a trace's requests are repeated.
  enum class Stage { open, declare, activate, rings, state, alarm, end };
  using Key = std::tuple<uint64_t, Stage, uint64_t>;  // begins with the trace's number
  using History = std::map<Key, Request>;
  // Notes what a successor must be told. No restart comes between the reply and this.
  using Remember = std::function<void(History&)>;

  ConsumerProcess();
  ConsumerProcess(const ConsumerProcess&) = delete;
  ConsumerProcess& operator=(const ConsumerProcess&) = delete;
  // Waits while it finishes its traces.
  ~ConsumerProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }

  void ask(const Request& request, const Remember& remember = {});
  // For requests that wait for the disk, by the running command.
  void ask_slowly(const Request& request, const Remember& remember = {});

  // Becomes readable when the process has died; revive() then starts the next.
  [[nodiscard]] int watch_fd() const { return watch_.get(); }
  void revive();

 private:
  void start();
  void restart();

  Fd program_;  // held, so that a successor is of our version also after an upgrade
  Fd watch_;
  std::atomic<pid_t> pid_ = 0;
  std::mutex mutex_;  // guards what follows, and is held while the quick connection is in use
  std::unique_ptr<Connection> quick_;
  std::shared_ptr<Connection> slow_;
  History history_;
};

}  // namespace tracer::sessiond
