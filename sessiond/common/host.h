#pragma once

// Facts about this machine.

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace tracer::sessiond {

// Begins to measure the time-stamp counter, so that tsc_scale() need not wait later.
void begin_tsc_calibration();

// Nanoseconds a tick, times 2^32, or 0 unless the kernel itself keeps time by the counter.
uint64_t tsc_scale();

// From the epoch to the zero of the trace's clock.
int64_t measure_clock_offset();

std::string boot_id();
uint64_t physical_memory();
bool is_descendant(pid_t process, pid_t ancestor);

}  // namespace tracer::sessiond
