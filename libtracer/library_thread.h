#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace tracer::library {

// A thread of the library's, with every signal blocked. Callers hold the lock, and so does its
// body.
class LibraryThread {
 public:
  // Returns 0 or an error number.
  int start(void (*body)(), size_t stack_size);

  // Releases the lock until the kernel no longer counts the thread. `wake` ends the body's sleep.
  void stop(void (*wake)());

  // Releases the lock until the C library has set the thread up.
  void wait_for_start();

  // For a body that returns without being stopped.
  void leave();

  void signal(int number) const;

  [[nodiscard]] bool is_running() const { return running_; }
  [[nodiscard]] bool is_caller() const {
    return running_ && pthread_equal(handle_, pthread_self());
  }
  // The body's loop condition. It is also false in the child, if the body has forked.
  [[nodiscard]] bool should_run() const { return is_caller() && !stop_requested_; }

 private:
  static void* enter(void* self);

  pthread_t handle_{};
  void (*body_)() = nullptr;
  uint32_t id_ = 0;                // the kernel's; a futex, which is 0 until the thread has begun
  const void* storage_ = nullptr;  // only for leak checkers to find
  bool running_ = false;
  bool stop_requested_ = false;
};

}  // namespace tracer::library
