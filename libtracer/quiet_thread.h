#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace tracer::library {

// A thread of the library's, with every signal blocked. Callers hold the lock, and so does its
// body.
class QuietThread {
 public:
  // Gives 0 or an error number. A `stack_size` of 0 is the program's default.
  int start(void (*body)(), size_t stack_size);

  // Lets go of the lock until the kernel no longer counts the thread. `wake` ends the body's sleep.
  void stop(void (*wake)());

  // Lets go of the lock until the C library has set the thread up.
  void await_start();

  // For a body that returns of its own accord.
  void leave();

  void signal(int number) const;

  [[nodiscard]] bool runs() const { return runs_; }
  [[nodiscard]] bool is_caller() const { return runs_ && pthread_equal(handle_, pthread_self()); }
  // False too for a thread that has forked, in the child.
  [[nodiscard]] bool caller_goes_on() const { return is_caller() && !must_stop_; }

 private:
  static void* enter(void* self);

  pthread_t handle_{};
  void (*body_)() = nullptr;
  uint32_t id_ = 0;                // the kernel's; a futex, which is 0 until the thread has begun
  const void* storage_ = nullptr;  // only for leak checkers to find
  bool runs_ = false;
  bool must_stop_ = false;
};

}  // namespace tracer::library
