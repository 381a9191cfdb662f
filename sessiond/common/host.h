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
bool is_descendant(pid_t process, pid_t ancestor);

}  // namespace tracer::sessiond
