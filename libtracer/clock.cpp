#include "libtracer/clock.h"

#include <sys/stat.h>

#include "lib/arch/tsc.h"
#include "lib/base/trace_clock.h"

namespace tracer::library {
namespace {

// After unshare(CLONE_NEWTIME), /proc gives the offset that children will have.
bool has_unshared_time() {
  struct stat own {};
  struct stat next {};
  return stat("/proc/self/ns/time", &own) == 0 &&
         stat("/proc/self/ns/time_for_children", &next) == 0 && own.st_ino != next.st_ino;
}

}  // namespace

void Clock::configure(uint64_t tsc_scale) {
  const uint64_t offset = read_time_namespace_offset(namespace_offset);
  if (offset != namespace_offset && !has_unshared_time()) store_relaxed(namespace_offset, offset);
  // A scale below 1 makes the product's upper half the time, and shifting across halves is slow.
  if (scale != 0 || tsc_scale == 0 || tsc_scale >> 32U != 0) return;
  scale = tsc_scale << 32U;
  store_release(anchor_lifetime, (100 * microsecond << 32U) / tsc_scale);
}

uint64_t Clock::renew() {
  if (const uint64_t life = load_acquire(anchor_lifetime); life != 0) {
    constexpr uint64_t tolerance_ns = 40;  // of which reading the clock takes about half
    const uint64_t before = arch::read_tsc();
    const uint64_t ns = monotonic_ns();
    const uint64_t time = ns - load_relaxed(namespace_offset);
    // Usually the offset still holds, and checking that needs no fence or second counter read.
    if (time - scaled(before) - load_relaxed(thread_state.clock_offset) < tolerance_ns) {
      store_relaxed(thread_state.anchor_ticks, before);
      return time;
    }
    const arch::TscSample sample = arch::complete_sample(before, ns);
    // A sample that took over 200 ns was interrupted, or ran cold, and is too imprecise to use.
    if (sample.spread < life / 500) {
      store_relaxed(thread_state.clock_offset, time - scaled(sample.ticks));
      signal_fence();
      store_relaxed(thread_state.anchor_ticks, sample.ticks);
    }
    return time;
  }
  return monotonic_ns() - load_relaxed(namespace_offset);
}

}  // namespace tracer::library
