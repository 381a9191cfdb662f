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
    if (ticks - load_relaxed(thread_state.anchor_ticks) >= load_acquire(anchor_lifetime))
      return false;
    // If a signal handler renews the anchor here, its newer offset is as good.
    signal_fence();
    time = scaled(ticks) + load_relaxed(thread_state.clock_offset);
    return true;
  }

  static uint64_t now() {
    uint64_t time = 0;
    return try_now(time) ? time : renew();
  }

  // For a caller who knows that try_now fails.
  static uint64_t renew();

 private:
  static uint64_t scaled(uint64_t ticks) { return arch::scale_ticks(ticks, scale); }

  static inline uint64_t scale = 0;            // nanoseconds a tick, in units of 2^-64
  static inline uint64_t anchor_lifetime = 0;  // in ticks; 0 while the counter is not in use
  static inline uint64_t namespace_offset = 0;
};

}  // namespace tracer::library
