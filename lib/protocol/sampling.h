#pragma once

#include "lib/base/error.h"
#include "lib/base/time.h"

namespace tracer {

inline void check_sample_period(uint64_t period_ns) {
  constexpr uint64_t highest_rate = 10000;
  if (period_ns < second / highest_rate || period_ns > second) {
    fail_usage("--sample takes 1 to {} samples a second", highest_rate);
  }
}

}  // namespace tracer
