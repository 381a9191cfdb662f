#include "lib/arch/tsc.h"

#include <algorithm>
#include <cmath>

#include "lib/base/file.h"

namespace tracer::arch {
namespace {

TscSample first_sample;

TscSample best_sample() {
  TscSample best{0, 0, UINT64_MAX};
  for (int attempt = 0; attempt < 20; ++attempt) {
    const uint64_t before = read_tsc();
    const TscSample sample = complete_sample(before, monotonic_ns());
    if (sample.spread < best.spread) best = sample;
  }
  return best;
}

}  // namespace

void begin_tsc_calibration() { first_sample = best_sample(); }

uint64_t tsc_scale() {
  if (!has_tsc ||
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") != "tsc\n") {
    return 0;
  }
  // Measured once, before a suspend can come between the samples. Over 2 ms the scale is good to
  // about 1 ns in the 100 us for which libtracer extrapolates.
  static const uint64_t scale = [] {
    const uint64_t ready = first_sample.ns + 2 * millisecond;
    while (monotonic_ns() < ready) sleep_ns(100 * microsecond);
    const TscSample last = best_sample();
    const auto ns = static_cast<double>(last.ns - first_sample.ns);
    const auto ticks = static_cast<double>(last.ticks - first_sample.ticks);
    // Writers need a scale below 1, which a counter of just 1 GHz may miss by chance.
    const auto measured = static_cast<uint64_t>(std::ldexp(ns / ticks, 32));
    return ns / ticks < 1.0001 ? std::min<uint64_t>(measured, UINT32_MAX) : measured;
  }();
  return scale;
}

}  // namespace tracer::arch
