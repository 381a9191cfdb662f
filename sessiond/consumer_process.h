#pragma once

#include <sys/types.h>

#include <memory>

namespace tracer {
class Connection;
}

namespace tracer::sessiond {

// The consumer daemon, as a child of this one.
class ConsumerProcess {
 public:
  ConsumerProcess();
  ConsumerProcess(const ConsumerProcess&) = delete;
  ConsumerProcess& operator=(const ConsumerProcess&) = delete;
  // Waits while it finishes its traces.
  ~ConsumerProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] Connection& quick() const { return *quick_; }  // under the state's lock
  [[nodiscard]] Connection& slow() const { return *slow_; }    // by the running command
  // Reports a hang-up when the process has died.
  [[nodiscard]] int watch_fd() const;

 private:
  pid_t pid_ = 0;
  std::unique_ptr<Connection> quick_;
  std::unique_ptr<Connection> slow_;
};

}  // namespace tracer::sessiond
