#pragma once

#include <cstdint>

#include "libtracer/vector.h"

namespace tracer::library {

// The program's state-dump callbacks, and the daemons' requests for them. Callers hold the lock.
class StateDumps {
 public:
  using Function = void (*)(void*);

  // Returns 0 or an error number.
  int add(Function function, void* argument);
  // Releases the lock while another thread is in that callback.
  void remove(Function function, void* argument);
  [[nodiscard]] bool empty() const { return callbacks_.empty(); }

  // Returns a ticket, never 0. One round of the callbacks serves all that were given before it
  // began.
  uint64_t request();
  [[nodiscard]] bool is_served(uint64_t ticket) const { return ticket <= served_; }
  [[nodiscard]] bool is_due() const { return !is_served(requested_); }

  // For the worker. Releases the lock around each callback.
  void serve();
  [[nodiscard]] bool is_in_callback() const { return running_ != 0; }

  // The requests were the parent's, and so is the thread that served them.
  void forget_after_fork();

 private:
  struct Callback {
    Function function;
    void* argument;
    uint64_t serial;
  };

  [[nodiscard]] const Callback* find(Function function, void* argument) const;

  Vector<Callback> callbacks_;  // by rising serial
  uint64_t last_serial_ = 0;
  uint64_t running_ = 0;  // a serial
  uint64_t requested_ = 0;
  uint64_t served_ = 0;
};

}  // namespace tracer::library
