#pragma once

// The clock of every trace: CLOCK_MONOTONIC as the initial time namespace sees it. Lean.

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "lib/base/fd.h"
#include "lib/base/time.h"

namespace tracer {

// What this process's time namespace adds to CLOCK_MONOTONIC, modulo 2^64.
inline uint64_t read_time_namespace_offset(uint64_t if_unknown = 0) {
  const Fd file(open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC));
  std::array<char, 128> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return if_unknown;
  char* numbers = std::strchr(text.data(), ' ');  // "monotonic SECONDS NANOSECONDS" comes first
  if (numbers == nullptr) return if_unknown;
  const auto seconds = static_cast<uint64_t>(strtoll(numbers, &numbers, 10));
  return seconds * second + strtoull(numbers, nullptr, 10);
}

// For the daemons, which never change their time namespace.
inline uint64_t trace_time() {
  static const uint64_t offset = read_time_namespace_offset();
  return monotonic_ns() - offset;
}

#if defined(__x86_64__)
// The clock and the time-stamp counter at one moment, known to within `spread` / 2 ticks.
struct TscSample {
  uint64_t ticks;
  uint64_t ns;
  uint64_t spread;
};

// The counter was `before`, and then the clock was `ns`, just now.
inline TscSample complete_sample(uint64_t before, uint64_t ns) {
  __builtin_ia32_lfence();
  const uint64_t spread = __builtin_ia32_rdtsc() - before;
  return {before + spread / 2, ns, spread};
}

inline TscSample sample_tsc() {
  const uint64_t before = __builtin_ia32_rdtsc();
  return complete_sample(before, monotonic_ns());
}
#endif

}  // namespace tracer
