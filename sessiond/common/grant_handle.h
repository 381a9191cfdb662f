#pragma once

#include <cstdint>

namespace tracer::sessiond {

// Names rings, a filter or a page of variables in the messages to applications.
// A forked child may still hold what an earlier daemon gave, so handles do not start at 0.
uint64_t new_handle();

}  // namespace tracer::sessiond
