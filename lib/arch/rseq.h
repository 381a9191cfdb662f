#pragma once

// The restartable sequences that commit to a ring. Lean. If a thread is preempted, migrated or
// signalled inside one, the kernel aborts it. So a sequence either runs to its last store, to
// `head`, with the CPU to itself, or publishes nothing.
//
// Without the check of `head` inside the sequence:
//   A: loads head = 100, is preempted before its sequence
//   B: writes a record at 100, stores head = 116
//   A: writes over B's record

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

// The offset of each thread's rseq area from its thread pointer, or 0 if there is none.
inline ptrdiff_t find_area();

// Above any real CPU's number if this thread's area is not registered.
[[gnu::always_inline]] inline uint32_t current_cpu(ptrdiff_t area);

// Copies whole units, so it reads and writes up to `copy_unit` bytes more than `size`.
// Tests use `Delay` to lengthen the sequence.
template <int Delay>
[[gnu::always_inline]] inline bool commit_compact(const Commit& commit, uint32_t header,
                                                  const void* body, size_t size);

// `pieces` is not empty. ASan would move the locals off the stack, and no register is left to
// address them.
template <int Delay>
[[gnu::no_sanitize_address]] inline bool commit_pieces(const Commit& commit,
                                                       std::span<const Piece> pieces);

#if !defined(__x86_64__)
// No thread has an area, so every writer takes the atomic ring.
inline ptrdiff_t find_area() { return 0; }
inline uint32_t current_cpu(ptrdiff_t /*area*/) { return UINT32_MAX; }
template <int Delay>
inline bool commit_compact(const Commit&, uint32_t, const void*, size_t) {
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
#endif
