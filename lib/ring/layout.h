#pragma once

// Arithmetic on the layouts of <tracer/abi/ring.h>. Lean: libtracer uses it too.

#include <tracer/abi/ring.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "lib/base/memory.h"

namespace tracer::ring {

static_assert(std::endian::native == std::endian::little);

using Geometry = tracer_ring_geometry;
using Control = tracer_ring_control;
using Header = tracer_ring_header;

constexpr uint32_t min_subbuffer_size = 4096;
constexpr uint32_t max_subbuffer_size = 1U << 30U;
constexpr uint32_t max_subbuffers = 1024;
constexpr uint32_t max_cpus = 8192;
constexpr uint64_t compact_time_range = uint64_t{1} << TRACER_TIME_BITS;

// How far another writer's clock is believed to be ahead, in nanoseconds. More is damage.
constexpr uint64_t max_clock_skew = 10'000'000;

constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) & -unit; }

constexpr bool is_valid(const Geometry& geometry) {
  return geometry.cpu_count >= 1 && geometry.cpu_count <= max_cpus &&
         std::has_single_bit(geometry.subbuffer_size) &&
         geometry.subbuffer_size >= min_subbuffer_size &&
         geometry.subbuffer_size <= max_subbuffer_size &&
         std::has_single_bit(geometry.subbuffer_count) && geometry.subbuffer_count >= 2 &&
         geometry.subbuffer_count <= max_subbuffers;
}

constexpr uint32_t rseq_ring(uint32_t cpu) { return 2 * cpu; }
constexpr uint32_t atomic_ring(uint32_t cpu) { return 2 * cpu + 1; }
constexpr uint32_t ring_count(const Geometry& geometry) { return 2 * geometry.cpu_count; }

constexpr uint64_t ring_size(const Geometry& geometry) {
  return uint64_t{geometry.subbuffer_size} * geometry.subbuffer_count;
}

constexpr uint64_t data_offset(const Geometry& geometry, uint32_t ring) {
  const uint64_t controls = TRACER_RING_CONTROL_OFFSET + ring_count(geometry) * sizeof(Control);
  return round_up(controls, TRACER_RING_ALIGNMENT) +
         ring * round_up(ring_size(geometry), TRACER_RING_ALIGNMENT);
}

constexpr uint64_t file_size(const Geometry& geometry) {
  return data_offset(geometry, ring_count(geometry));
}

// The most bytes of contexts and fields that a record may have, on either kind of ring.
constexpr uint32_t event_size_limit(uint32_t subbuffer_size) {
  return std::min(TRACER_MAX_EVENT_SIZE, subbuffer_size - TRACER_SUBBUFFER_OVERHEAD);
}

inline Control* controls_of(void* mapping) {
  return reinterpret_cast<Control*>(static_cast<char*>(mapping) + TRACER_RING_CONTROL_OFFSET);
}

constexpr uint32_t compact_header(uint32_t id, uint64_t time) {
  return id | static_cast<uint32_t>(time << TRACER_ID_BITS);
}

// Returns the header's size.
inline size_t encode_header(char* to, uint32_t id, uint64_t time, bool may_be_compact) {
  if (may_be_compact && id < TRACER_EXTENDED) {
    store_unaligned(to, compact_header(id, time));
    return TRACER_COMPACT_SIZE;
  }
  store_unaligned<uint32_t>(to, TRACER_EXTENDED | id << TRACER_ID_BITS);
  store_unaligned(to + sizeof(uint32_t), time);
  return TRACER_EXTENDED_SIZE;
}

}  // namespace tracer::ring
