#pragma once

// The library's own memory. The program's allocator may be locked for good in a forked child, and
// may itself emit events. Thread-safe, aligned to 16 bytes, and not for probes.

#include <cstddef>

namespace tracer::library {

// Null if memory ran out.
void* allocate(size_t size);

// `size` is what was asked for. `block` may be null.
void deallocate(void* block, size_t size);

// Held across fork, so that the child finds the heap whole.
void lock_heap();
void unlock_heap();

}  // namespace tracer::library
