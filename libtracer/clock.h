#pragma once

#include "lib/arch/cpu.h"
#include "lib/base/time.h"
#include "libtracer/thread_state.h"

namespace tracer::library {

// The trace's clock, scaled from the time-stamp counter. Each thread ties the counter to
// clock_gettime again when its anchor is 100 us old, which bounds the error from NTP's slewing.
class Clock {
 public:
  static constexpr int delay = 0;

  // The first scale that is given stays, since every thread's offset builds on it.
  static void configure(uint64_t tsc_scale);

  [[gnu::always_inline]] static bool try_now(uint64_t& time) {
    if (!arch::has_tsc) return false;
    const uint64_t ticks = arch::read_tsc();
    const uint64_t expiry = load_relaxed(thread_state.anchor.expiry);
    // If a signal handler renews the anchor here, its newer offset is as good.
    signal_fence();
    time = scaled(ticks) + load_relaxed(thread_state.anchor.offset);
    return time < expiry && expiry - time <= arch::rseq::Anchor::lifetime_ns;
  }

  static uint64_t now() {
    uint64_t time = 0;
    return try_now(time) ? time : renew();
  }

  // For a caller who knows that try_now fails.
  static uint64_t renew();

  // Nanoseconds a tick, in units of 2^-64. It is 0 while the counter is not in use.
  static uint64_t tsc_scale() { return load_relaxed(scale); }
  static uint64_t scaled(uint64_t ticks) { return arch::scale_ticks(ticks, tsc_scale()); }

 private:
  static inline uint64_t scale = 0;
  static inline uint64_t namespace_offset = 0;
};

}  // namespace tracer::library
