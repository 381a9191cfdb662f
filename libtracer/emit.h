#pragma once

#include "libtracer/event_type.h"

namespace tracer::library {

// Picks the fastest way to write to these targets, and makes their plans.
Shortcut choose_route(Targets& targets);

// For a route that cannot handle this event.
void take_general_route(const Targets& targets, const char* arguments, uint64_t ip);

// tracer_emit, for callers within the library. `ip` is the address in the application.
void emit_from(const void* handle, const void* arguments, uint64_t ip);

}  // namespace tracer::library
