#pragma once

// How full a ring is, from its shared words alone, so that any thread can tell at any time.

#include "lib/ring/frame.h"

namespace tracer::ring {

struct Fill {
  uint64_t bytes = 0;
  uint32_t percent = 0;
};

inline Fill fill_of(uint64_t bytes, uint64_t capacity) {
  bytes = std::min(bytes, capacity);
  return {bytes, static_cast<uint32_t>((100 * bytes + capacity / 2) / capacity)};
}

// The tail comes first in both: a later one could lie past the head.
inline Fill subbuffer_fill(const Control& control, const Geometry& geometry) {
  const uint64_t tail = load_acquire(control.tail);
  // The part of a sub-buffer that has been read is of no use to writers until all of it has.
  return fill_of(load_acquire(control.head) - tail,
                 ring_size(geometry) - tail % geometry.subbuffer_size);
}

inline Fill atomic_fill(const Control& control, const Geometry& geometry) {
  const uint64_t tail = load_acquire(control.tail);
  return fill_of(claim_distance(load_acquire(control.head), tail), ring_size(geometry));
}

}  // namespace tracer::ring
