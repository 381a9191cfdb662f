#pragma once

// The restartable sequences that commit to a ring. Lean. If a thread is preempted, migrated or
// signalled inside one, the kernel aborts it. So a sequence either runs to its last store, to
// `head`, with the CPU to itself, or publishes nothing.
//
// Without the check of `head` inside the sequence:
//   A: loads head = 100, is preempted before its sequence
//   B: writes a record at 100, stores head = 116
//   A: writes over B's record

#include <tracer/abi/event.h>
#include <tracer/abi/ring.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tracer::arch::rseq {

// What a sequence checks before it writes, and where it then leaves `head`.
struct Commit {
  ptrdiff_t area;
  uint32_t cpu;
  const uint32_t* active;
  tracer_ring_control* control;
  uint64_t head;
  uint64_t new_head;
  uint64_t time;
  char* to;
};

// A part of a record. Null data stands for zeros.
struct Piece {
  const void* data;
  size_t size;
  // A string may shrink after it was measured. A NUL inside it would make readers lose their place,
  // so it is written as '#'.
  bool is_text;
};

constexpr size_t copy_unit = 16;
constexpr size_t short_text_size = 3 * copy_unit;  // with its NUL
static_assert(copy_unit <= TRACER_ARGUMENT_SLACK);

// A tie between the time-stamp counter and the trace's clock.
struct alignas(16) Anchor {
  static constexpr uint64_t lifetime_ns = 100'000;

  uint64_t offset;  // from the scaled counter to the time
  uint64_t expiry;  // the time at which `offset` has to be checked again
};

// One ring, as a process has mapped it. A CPU's rseq ring is followed by its atomic one.
struct alignas(64) Lane {
  const tracer_ring_control* control;  // until the ring is open, one whose `head` is 0
  char* data;
  Anchor anchor;        // it expires before a record would need the extended header for its time
  uint64_t first_head;  // these three are Mapping's
  uint32_t pages_wanted;
  uint32_t pages_mapped;
};

// A run of scalars in an event's arguments, and the slice that follows it. The last step has the
// shape of a scalar, and no slice.
struct Step {
  uint16_t scalar_bytes;
  uint8_t shape;
  uint8_t element_size;
  uint32_t length;
};

// A pair of a count and a sum for each CPU.
struct Counter {
  uint32_t cpu_count = 0;  // with 0, the sequence reads nothing else and fails
  uint32_t stride = 0;
  uint64_t* first = nullptr;
  const uint32_t* active = nullptr;
};

// All that a sequence needs to write one event type to one set of rings, worked out beforehand.
struct Plan {
  uint32_t cpu_count = 0;  // with 0, the sequence reads nothing else and fails
  uint32_t id_bits = 0;    // the header begins with these, and the time times `time_factor`
  const Lane* lanes = nullptr;
  const uint32_t* active = nullptr;
  uint64_t tsc_scale = 0;
  uint64_t subbuffer_bits = 0;  // of a position, those that number the sub-buffer
  uint64_t ring_mask = 0;
  uint64_t room = 0;  // for the longer header, the parts of a fixed size, and a copy's excess
  uint32_t time_factor = 0;
  uint32_t extended_id = 0;  // in place of both, after a long pause
  uint64_t header_size = 0;
  uint64_t fixed_size = 0;  // of the header and the parts of a fixed size
  const Step* steps = nullptr;
  uint64_t max_slice_bytes = 0;
  bool is_small = false;  // the arguments are the record, and fit in one unit
  Counter counter = {};   // for an event that is only counted
};

// The last two go by the lane's anchor.
enum class Time : uint8_t { given, scaled_counter, from_counter };

// The offset of each thread's rseq area from its thread pointer, or 0 if there is none.
inline ptrdiff_t find_area();

// Above any real CPU's number if this thread's area is not registered.
[[gnu::always_inline]] inline uint32_t current_cpu(ptrdiff_t area);

// These three write a record that fits in the open sub-buffer, or nothing. `plan` is loaded inside
// the sequence, so whoever replaces it need only abort the sequences under way before freeing it.
// Tests use `Delay` to lengthen the sequence.
template <int Delay, Time Source>
[[gnu::always_inline]] inline bool write_small(const ptrdiff_t& area, const Plan* const& plan,
                                               const char* arguments, uint64_t time = 0);
// For one short string at `text_at` in the arguments, with at most a unit before it and after it.
template <int Delay>
[[gnu::always_inline]] inline bool write_short_text(const ptrdiff_t& area, const Plan* const& plan,
                                                    const char* arguments, const uint64_t& text_at);
// Only a record with a given time has contexts. A whole unit is read after their last byte.
template <int Delay, Time Source>
[[gnu::always_inline]] inline bool write_steps(const ptrdiff_t& area, const Plan* const& plan,
                                               const char* arguments, uint64_t time = 0,
                                               std::span<const char> contexts = {});

// Counts in this CPU's pair, or fails. The first loads the plan as those above do.
[[gnu::always_inline]] inline bool count(const ptrdiff_t& area, const Plan* const& plan);
[[gnu::always_inline]] inline bool count(ptrdiff_t area, const Counter& counter);
[[gnu::always_inline]] inline bool count(ptrdiff_t area, const Counter& counter, uint64_t value);

// `pieces` is not empty. ASan would move the locals off the stack, and no register is left to
// address them.
template <int Delay>
[[gnu::no_sanitize_address]] inline bool commit_pieces(const Commit& commit,
                                                       std::span<const Piece> pieces);

#if !defined(__x86_64__)
// No thread has an area, so every writer takes the atomic ring.
inline ptrdiff_t find_area() { return 0; }
inline uint32_t current_cpu(ptrdiff_t /*area*/) { return UINT32_MAX; }
template <int Delay, Time Source>
inline bool write_small(const ptrdiff_t&, const Plan* const&, const char*, uint64_t) {
  return false;
}
template <int Delay>
inline bool write_short_text(const ptrdiff_t&, const Plan* const&, const char*, const uint64_t&) {
  return false;
}
template <int Delay, Time Source>
inline bool write_steps(const ptrdiff_t&, const Plan* const&, const char*, uint64_t,
                        std::span<const char>) {
  return false;
}
inline bool count(const ptrdiff_t& /*area*/, const Plan* const& /*plan*/) { return false; }
inline bool count(ptrdiff_t /*area*/, const Counter& /*counter*/) { return false; }
inline bool count(ptrdiff_t /*area*/, const Counter& /*counter*/, uint64_t /*value*/) {
  return false;
}
template <int Delay>
inline bool commit_pieces(const Commit&, std::span<const Piece>) {
  return false;
}
#endif

}  // namespace tracer::arch::rseq

#if defined(__x86_64__)
#include "lib/arch/x86_64/rseq.h"
#include "lib/arch/x86_64/rseq_event.h"
#endif
