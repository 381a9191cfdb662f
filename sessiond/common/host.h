#pragma once

// Facts about this machine.

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace tracer::sessiond {

// From the epoch to the zero of the trace's clock.
int64_t measure_clock_offset();

std::string boot_id();
uint64_t physical_memory();
// Together with its pid these name a process. Each is 0 if it cannot be read.
struct ProcessBirth {
  uint64_t pid_namespace = 0;
  uint64_t start_ticks = 0;
};
ProcessBirth birth_of(pid_t process);

bool is_descendant(pid_t process, pid_t ancestor);

}  // namespace tracer::sessiond
