#pragma once

#include "bench/driver/environment.h"

namespace tracer::bench {

struct Reading {
  double seconds = 0;
  double private_mib = 0;
  double resident_mib = 0;  // with the pages of the files that it maps
};

// Runs a program whose output goes to /dev/null, and watches its memory.
Reading time_reading(Command command);

}  // namespace tracer::bench
