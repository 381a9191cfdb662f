#pragma once

// Clocks and durations, in nanoseconds. Lean: libtracer uses them too.

#include <cstdint>
#include <ctime>

namespace tracer {

constexpr uint64_t microsecond = 1000;
constexpr uint64_t millisecond = 1000 * microsecond;
constexpr uint64_t second = 1000 * millisecond;

inline uint64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * second + static_cast<uint64_t>(now.tv_nsec);
}

inline uint64_t monotonic_ns() { return read_clock(CLOCK_MONOTONIC); }

inline timespec to_timespec(uint64_t ns) {
  return {static_cast<time_t>(ns / second), static_cast<long>(ns % second)};
}

inline void sleep_ns(uint64_t ns) {
  const timespec duration = to_timespec(ns);
  nanosleep(&duration, nullptr);
}

}  // namespace tracer
