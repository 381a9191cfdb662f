#pragma once

#include "libtracer/event_type.h"

namespace tracer::library {

// Picks the fastest way to write to these targets.
void choose_routes(Targets& targets);

// tracer_emit, for callers within the library. `ip` is the address in the application.
void emit_from(const void* handle, const void* arguments, uint64_t ip);

}  // namespace tracer::library
