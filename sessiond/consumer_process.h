#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>

namespace tracer {
class Connection;
}

namespace tracer::sessiond {

// The consumer daemon, as a child of this one.
class ConsumerProcess {
 public:
  // A connection that one thread has for itself until the end of the expression.
  struct Exclusive {
    Connection* operator->() const { return &connection; }
    std::unique_lock<std::mutex> lock;
    Connection& connection;
  };

  ConsumerProcess();
  ConsumerProcess(const ConsumerProcess&) = delete;
  ConsumerProcess& operator=(const ConsumerProcess&) = delete;
  // Waits while it finishes its traces.
  ~ConsumerProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] Exclusive quick() { return {std::unique_lock(quick_mutex_), *quick_}; }
  [[nodiscard]] Connection& slow() const { return *slow_; }  // by the running command
  // Reports a hang-up when the process has died.
  [[nodiscard]] int watch_fd() const;

 private:
  pid_t pid_ = 0;
  std::mutex quick_mutex_;
  std::unique_ptr<Connection> quick_;
  std::unique_ptr<Connection> slow_;
};

}  // namespace tracer::sessiond
