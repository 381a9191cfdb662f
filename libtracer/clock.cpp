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
  store_relaxed(scale, tsc_scale << 32U);
}

uint64_t Clock::renew() {
  if (tsc_scale() == 0) return monotonic_ns() - load_relaxed(namespace_offset);
  constexpr uint64_t tolerance_ns = 40;  // of which reading the clock takes about half
  constexpr uint64_t max_spread_ns = 200;
  arch::rseq::Anchor& anchor = thread_state.anchor;
  const uint64_t before = arch::read_tsc();
  const uint64_t ns = monotonic_ns();
  const uint64_t time = ns - load_relaxed(namespace_offset);
  // Usually the offset still holds, and checking that needs no fence or second counter read.
  if (time - scaled(before) - load_relaxed(anchor.offset) >= tolerance_ns) {
    const arch::TscSample sample = arch::complete_sample(before, ns);
    // A sample that was interrupted, or ran cold, is too imprecise to use.
    if (scaled(sample.spread) >= max_spread_ns) return time;
    store_relaxed(anchor.offset, time - scaled(sample.ticks));
    signal_fence();
  }
  store_relaxed(anchor.expiry, time - tolerance_ns + anchor.lifetime_ns);
  return time;
}

}  // namespace tracer::library
