#pragma once

// Gathers a small record on the stack, for the ring's fast path. Everything is copied in units
// of 16 bytes, without calls, so the buffer has that much slack beyond its limit.

#include "lib/arch/cpu.h"
#include "libtracer/event_type.h"

namespace tracer::library {

constexpr size_t unit = arch::rseq::copy_unit;
static_assert(unit == 16 && unit <= TRACER_ARGUMENT_SLACK);

inline const char* text_of(const tracer_slice& slice) {
  return slice.address == 0 ? "(null)" : reinterpret_cast<const char*>(slice.address);
}

inline uint64_t text_limit(const tracer_slice& slice) {
  return slice.address == 0 ? TRACER_UNTIL_NUL : slice.count;
}

inline uint64_t element_count(const Step& step, const tracer_slice& slice) {
  if (step.shape == TRACER_SHAPE_ARRAY) return step.length;
  return slice.address == 0 ? 0 : std::min<uint64_t>(slice.count, UINT32_MAX);
}

[[gnu::always_inline]] inline char* stage_units(char* to, const char* from, size_t size) {
  for (size_t at = 0; at < size; at += unit) {
    std::memcpy(to + at, from + at, unit);
    asm("");  // or the compiler makes a call of the loop
  }
  return to + size;
}

// Null if the text does not end before `limit`.
[[gnu::always_inline]] inline char* stage_text(char* to, const char* limit,
                                               const tracer_slice& slice) {
  const char* from = text_of(slice);
  uint64_t left = text_limit(slice);
  while (to < limit) {
    // Reading past the string's end is safe within its page.
    constexpr uintptr_t page = 4096;
    if (arch::has_copy_16 && left != 0 && reinterpret_cast<uintptr_t>(from) % page <= page - unit)
        [[likely]] {
      unsigned ends = arch::copy_16_and_find_nuls(to, from);
      if (left < unit) [[unlikely]]
        ends |= 1U << left;
      if (ends != 0) {
        to += std::countr_zero(ends);
        if (left < unit) [[unlikely]]
          *to = '\0';
        return to + 1;
      }
      to += unit;
      from += unit;
      left -= unit;
      continue;
    }
    const char character = left-- == 0 ? '\0' : *from++;
    *to++ = character;
    if (character == '\0') return to;
  }
  return nullptr;
}

// The slack that a buffer needs: a run of scalars is copied before the limit is looked at.
constexpr size_t staging_slack = (TRACER_MAX_FIELDS + 1) * sizeof(uint64_t) + 3 * unit;

[[gnu::always_inline]] inline char* stage_contexts(char* to, const Channel& channel, uint64_t ip) {
  if (channel.run_count != 0) {
    const auto* values = reinterpret_cast<const char*>(&current_contexts());
    for (const Channel::Run run : channel.context_runs()) {
      to = stage_units(to, values + run.offset, run.size);
    }
  }
  if (channel.records_ip) {
    store_unaligned(to, ip);
    to += sizeof ip;
  }
  return to;
}

// Returns the record's end, or null if it does not fit below `limit`.
template <bool HasSlices>
[[gnu::always_inline]] inline char* stage_fields(char* to, const char* limit, const EventType& type,
                                                 const char* arguments) {
  if (!HasSlices) return stage_units(to, arguments, type.trailing_bytes);
  for (const Step& step : type.steps) {
    to = stage_units(to, arguments, step.scalar_bytes);
    const auto slice = load_unaligned<tracer_slice>(arguments + step.scalar_bytes);
    arguments += step.scalar_bytes + sizeof slice;
    if (step.shape == TRACER_SHAPE_STRING) [[likely]] {
      to = stage_text(to, limit, slice);
      if (to == nullptr) return nullptr;
      continue;
    }
    const uint64_t count = element_count(step, slice);
    if (step.shape == TRACER_SHAPE_SEQUENCE) {
      store_unaligned(to, static_cast<uint32_t>(count));
      to += sizeof(uint32_t);
    }
    const auto size = static_cast<ptrdiff_t>(count * step.element_size);
    if (size > limit - to || slice.address == 0) return nullptr;
    std::memcpy(to, reinterpret_cast<const void*>(slice.address), size);
    to += size;
  }
  return stage_units(to, arguments, type.trailing_bytes);
}

}  // namespace tracer::library
