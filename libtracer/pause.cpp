#include "libtracer/pause.h"

#include <tracer/control.h>

#include "libtracer/helper.h"
#include "libtracer/runtime.h"
#include "libtracer/worker.h"

namespace tracer::library {

int start_threads(bool after_fork) {
  if (!runtime.wants_threads()) return 0;
  const int error = start_helper(after_fork);
  return error != 0 ? error : start_worker();
}

// The worker goes first, since a callback may be waiting for the helper.
void pause_threads() {
  ++runtime.pauses;
  stop_worker();
  stop_helper();
}

int resume_threads() {
  if (runtime.pauses == 0) return EINVAL;
  if (--runtime.pauses != 0 || !runtime.wants_threads()) return 0;
  // The process may be in other namespaces now.
  invalidate_contexts();
  Clock::configure(0);
  const int error = start_threads(false);
  if (error != 0) {
    pause_threads();
  } else {
    wait_for_rules();
  }
  return error;
}

}  // namespace tracer::library

int tracer_pause_helper() {
  using namespace tracer::library;
  const ApiCall call;
  if (runtime.worker.is_caller()) return EDEADLK;
  pause_threads();
  return 0;
}

int tracer_resume_helper() {
  using namespace tracer::library;
  const ApiCall call;
  return runtime.worker.is_caller() ? EDEADLK : resume_threads();
}
