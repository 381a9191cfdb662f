#pragma once

// Relates the time-stamp counter to CLOCK_MONOTONIC. The inline parts are lean.

#include "lib/arch/cpu.h"
#include "lib/base/time.h"

namespace tracer::arch {

// The clock and the counter at one moment, known to within `spread` / 2 ticks.
struct TscSample {
  uint64_t ticks;
  uint64_t ns;
  uint64_t spread;
};

// For a caller that has just read the counter (`before`) and then the clock (`ns`).
inline TscSample complete_sample(uint64_t before, uint64_t ns) {
  const uint64_t spread = read_tsc_ordered() - before;
  return {before + spread / 2, ns, spread};
}

// Takes the first sample, so that tsc_scale() need not wait later.
void begin_tsc_calibration();

// Nanoseconds a tick, times 2^32. It is 0 unless the kernel itself keeps time by the counter.
uint64_t tsc_scale();

}  // namespace tracer::arch
