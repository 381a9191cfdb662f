#pragma once

#include <cstdint>

namespace tracer::library {

// tracer_emit, for callers within the library. `ip` is the address in the application.
void emit_from(const void* handle, const void* arguments, uint64_t ip);

}  // namespace tracer::library
