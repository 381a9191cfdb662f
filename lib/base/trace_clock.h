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

}  // namespace tracer
