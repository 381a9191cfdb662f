#pragma once

#include <cstdint>

#include "libtracer/vector.h"

namespace tracer::library {

// Appends a `library` message for each loaded object, unless none was loaded since the call that
// left `loads_seen`.
void describe_libraries(Bytes& out, uint64_t& loads_seen);

// Appends the `hello` message.
void describe_process(Bytes& out, bool waits);

}  // namespace tracer::library
