#include "libtracer/state_dumps.h"

#include <tracer/control.h>

#include "libtracer/helper.h"
#include "libtracer/runtime.h"
#include "libtracer/worker.h"

namespace tracer::library {

const StateDumps::Callback* StateDumps::find(Function function, void* argument) const {
  const Callback* found = std::ranges::find_if(callbacks_, [&](const Callback& callback) {
    return callback.function == function && callback.argument == argument;
  });
  return found == callbacks_.end() ? nullptr : found;
}

int StateDumps::add(Function function, void* argument) {
  if (function == nullptr) return EINVAL;
  if (find(function, argument) != nullptr) return EEXIST;
  return callbacks_.push_back({function, argument, ++last_serial_}) ? 0 : ENOMEM;
}

void StateDumps::remove(Function function, void* argument) {
  const Callback* found = find(function, argument);
  if (found == nullptr) return;
  const uint64_t serial = found->serial;
  callbacks_.erase_if([serial](const Callback& callback) { return callback.serial == serial; });
  while (running_ == serial && !runtime.worker.is_caller()) wait_for_progress();
}

uint64_t StateDumps::request() {
  ++requested_;
  if (runtime.worker.is_running()) {
    notify_progress();
  } else {
    served_ = requested_;
  }
  return requested_;
}

// The list may change during each call.
void StateDumps::serve() {
  const uint64_t ticket = requested_;
  const uint64_t last = last_serial_;
  for (uint64_t done = 0;;) {
    const Callback* next = std::ranges::upper_bound(callbacks_, done, {}, &Callback::serial);
    if (next == callbacks_.end() || next->serial > last) break;
    const Callback callback = *next;
    running_ = done = callback.serial;
    {
      const Unlocked unlocked;
      callback.function(callback.argument);
    }
    if (!runtime.worker.is_caller()) return;  // the callback forked, and this is the child
    running_ = 0;
    notify_progress();
  }
  served_ = ticket;
  wake_helper();
}

void StateDumps::forget_after_fork() {
  running_ = 0;
  served_ = requested_;
}

}  // namespace tracer::library

int tracer_add_state_dump(void (*callback)(void*), void* argument) {
  using namespace tracer::library;
  const ApiCall call;
  if (const int error = runtime.state_dumps.add(callback, argument)) return error;
  const int error = start_worker();
  if (error != 0) runtime.state_dumps.remove(callback, argument);
  wake_helper();
  return error;
}

void tracer_remove_state_dump(void (*callback)(void*), void* argument) {
  using namespace tracer::library;
  const ApiCall call;
  runtime.state_dumps.remove(callback, argument);
  wake_helper();
}
