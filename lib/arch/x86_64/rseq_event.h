#pragma once

// The sequences that write a whole event. lib/arch/rseq.h declares them, and is the file to
// include. Throughout, r8 is the plan, r9 the ring's control, r10 the head and rax where to write.

#include <tracer/abi/record.h>

#include "lib/arch/x86_64/rseq.h"

namespace tracer::arch::rseq {

static_assert(offsetof(tracer_ring_control, head) == 0 &&
              offsetof(tracer_ring_control, time_floor) == 8 &&
              offsetof(tracer_ring_control, time_ceiling) == 16);
static_assert(sizeof(Lane) == 64 && offsetof(Lane, data) == 8 && offsetof(Lane, anchor) == 16);
static_assert(sizeof(Step) == 8 && offsetof(Step, shape) == 2 && offsetof(Step, length) == 4);
static_assert(TRACER_SHAPE_SCALAR == 0 && TRACER_SHAPE_STRING == 1 && TRACER_SHAPE_ARRAY == 2);

// clang-format off
// Leaves the time in rdx, the lane in rcx, and in rax the complement of the bytes that are free
// beyond `room`. At the start of a sub-buffer none are, since only the slow path opens one.
// The anchor's expiry is read first, so that the offset is never the older of the two.
#define TRACER_RSEQ_FIND_ROOM                              \
  "movq %[area], %%r9\n"                                   \
  TRACER_RSEQ_BEGIN("%%r9")                                \
  "movq %[plan], %%r8\n"                                   \
  "movl %%fs:4(%%r9), %%ecx\n"                             \
  "cmpl (%%r8), %%ecx\n"                                   \
  "jae %l[failed]\n"                                       \
  "shll $7, %%ecx\n"                                       \
  "addq %c[lanes](%%r8), %%rcx\n"                          \
  "movq (%%rcx), %%r9\n"                                   \
  ".if %c[reads_counter]\n"                                \
  "rdtsc\n"                                                \
  "shlq $32, %%rdx\n"                                      \
  "orq %%rdx, %%rax\n"                                     \
  "mulq %c[scale](%%r8)\n"                                 \
  ".else\n"                                                \
  "movq %[time], %%rdx\n"                                  \
  ".endif\n"                                               \
  ".if %c[is_anchored]\n"                                  \
  "movq 24(%%rcx), %%r10\n"                                \
  "addq 16(%%rcx), %%rdx\n"                                \
  "cmpq %%r10, %%rdx\n"                                    \
  "jae %l[failed]\n"                                       \
  ".endif\n"                                               \
  "movq (%%r9), %%r10\n"                                   \
  "leaq -1(%%r10), %%rax\n"                                \
  "orq %c[bits](%%r8), %%rax\n"                            \
  "addq %c[room](%%r8), %%rax\n"                           \
  "jc %l[failed]\n"

// Leaves rax at the header's end, and r10 past the parts of a fixed size. While a lane's anchor
// holds, only the id decides which header it is, so both are written and the longer is overwritten.
// A counter that a suspend has reset gives a time below the ceiling.
#define TRACER_RSEQ_WRITE_HEADER                           \
  "cmpq 16(%%r9), %%rdx\n"                                 \
  "jb %l[failed]\n"                                        \
  "movq %c[active](%%r8), %%rax\n"                         \
  "cmpl $0, (%%rax)\n"                                     \
  "je %l[failed]\n"                                        \
  "movq %%rdx, 16(%%r9)\n"                                 \
  TRACER_RSEQ_DELAY                                        \
  "movq %%r10, %%rax\n"                                    \
  "andq %c[mask](%%r8), %%rax\n"                           \
  "addq 8(%%rcx), %%rax\n"                                 \
  "movq %%rdx, 4(%%rax)\n"                                 \
  ".if !%c[is_anchored]\n"                                 \
  "movq %%rdx, %%rcx\n"                                    \
  "subq 8(%%r9), %%rcx\n"                                  \
  "cmpq %[compact_range], %%rcx\n"                         \
  "jb 14f\n"                                               \
  "movl %c[extended](%%r8), %%edx\n"                       \
  "movl %%edx, (%%rax)\n"                                  \
  "addq $12, %%rax\n"                                      \
  "addq $12, %%r10\n"                                      \
  "subq %c[header_size](%%r8), %%r10\n"                    \
  "jmp 5f\n"                                               \
  "14:\n"                                                  \
  ".endif\n"                                               \
  "imull %c[factor](%%r8), %%edx\n"                        \
  "orl %c[id](%%r8), %%edx\n"                              \
  "movl %%edx, (%%rax)\n"                                  \
  "addq %c[header_size](%%r8), %%rax\n"                    \
  "5: addq %c[size](%%r8), %%r10\n"

// After the commit, only a writer in a read section may touch the ring. Without the prefetch, a
// later event waits for a line that the consumer's CPU holds, or for the TLB.
#define TRACER_RSEQ_COMMIT                                 \
  TRACER_RSEQ_DELAY                                        \
  "movq %%r10, (%%r9)\n"                                   \
  "2: prefetchw 512(%%rax)\n"                              \
  ".if !%c[is_anchored]\n"                                 \
  "movq %[time], %%rdx\n"                                  \
  "movq %%rdx, 8(%%r9)\n"                                  \
  ".endif\n"

// Copies `size` bytes to rax and moves that on. It copies at least one unit, and clobbers rdx.
#define TRACER_RSEQ_COPY(from, size)                       \
  "xorl %%edx, %%edx\n"                                    \
  "6: movups (" from ", %%rdx), %%xmm0\n"                  \
  "movups %%xmm0, (%%rax, %%rdx)\n"                        \
  "addq $16, %%rdx\n"                                      \
  "cmpq " size ", %%rdx\n"                                 \
  "jb 6b\n"                                                \
  "addq " size ", %%rax\n"

// Reading past the end of a slice is safe only within its page.
#define TRACER_RSEQ_CHECK_UNIT_AT_ECX                      \
  "andl $4095, %%ecx\n"                                    \
  "cmpl $4080, %%ecx\n"                                    \
  "ja %l[failed]\n"

#define TRACER_RSEQ_COPY_TEXT_UNIT                         \
  "movups (%%r12, %%rdx), %%xmm0\n"                        \
  "movups %%xmm0, (%%rax, %%rdx)\n"                        \
  "pcmpeqb %%xmm1, %%xmm0\n"                               \
  "pmovmskb %%xmm0, %%ecx\n"                               \
  "testl %%ecx, %%ecx\n"

#define TRACER_RSEQ_FIND_NULS(offset, unit, mask)          \
  "movups " offset "(%%rdx), " unit "\n"                   \
  "pxor %%xmm0, %%xmm0\n"                                  \
  "pcmpeqb " unit ", %%xmm0\n"                             \
  "pmovmskb %%xmm0, " mask "\n"

#define TRACER_RSEQ_EVENT_OPERANDS                                                             \
  [area] "m"(area), [plan] "m"(plan), [time] "rme"(time), [arguments] "r"(arguments),          \
  [delay] "i"(Delay), [reads_counter] "i"(Source == Time::from_counter ? 1 : 0),               \
  [is_anchored] "i"(Source != Time::given ? 1 : 0), [id] "i"(offsetof(Plan, id_bits)),         \
  [lanes] "i"(offsetof(Plan, lanes)), [active] "i"(offsetof(Plan, active)),                    \
  [scale] "i"(offsetof(Plan, tsc_scale)), [bits] "i"(offsetof(Plan, subbuffer_bits)),          \
  [mask] "i"(offsetof(Plan, ring_mask)), [room] "i"(offsetof(Plan, room)),                     \
  [factor] "i"(offsetof(Plan, time_factor)), [header_size] "i"(offsetof(Plan, header_size)),   \
  [size] "i"(offsetof(Plan, fixed_size)), [extended] "i"(offsetof(Plan, extended_id)),         \
  [compact_range] "i"(1U << (32 - TRACER_ID_BITS))

template <int Delay, Time Source>
inline bool write_small(const ptrdiff_t& area, const Plan* const& plan, const char* arguments,
                        uint64_t time) {
  asm goto(TRACER_RSEQ_FIND_ROOM
           TRACER_RSEQ_WRITE_HEADER
           "movups (%[arguments]), %%xmm0\n"
           "movups %%xmm0, (%%rax)\n"
           TRACER_RSEQ_COMMIT
           : : TRACER_RSEQ_EVENT_OPERANDS
           : "memory", "cc", "rax", "rcx", "rdx", "r8", "r9", "r10", "xmm0" : failed);
  return true;
failed:
  return false;
}

// The string is read into registers first, so its length costs no branch. r11 is that length. A null
// pointer fails as one at the start of a page.
template <int Delay>
inline bool write_short_text(const ptrdiff_t& area, const Plan* const& plan, const char* arguments,
                             const uint64_t& text_at) {
  static_assert(short_text_size == 48);
  constexpr Time Source = Time::from_counter;  // NOLINT(readability-identifier-naming)
  constexpr uint64_t time = 0;
  asm goto("movq %[text_at], %%rax\n"
           "movq (%[arguments], %%rax), %%rdx\n"
           "movq 8(%[arguments], %%rax), %%r11\n"
           "leal -1(%%rdx), %%ecx\n"
           "andl $4095, %%ecx\n"
           "cmpl $4047, %%ecx\n"
           "ja %l[failed]\n"
           "testq %%r11, %%r11\n"
           "jz %l[failed]\n"
           TRACER_RSEQ_FIND_NULS("0", "%%xmm1", "%%eax")
           TRACER_RSEQ_FIND_NULS("16", "%%xmm2", "%%ecx")
           TRACER_RSEQ_FIND_NULS("32", "%%xmm3", "%%edx")
           "shll $16, %%ecx\n"
           "orl %%ecx, %%eax\n"
           "orl $65536, %%edx\n"
           "shlq $32, %%rdx\n"
           "orq %%rdx, %%rax\n"
           "rep bsfq %%rax, %%rax\n"
           "cmpq %%r11, %%rax\n"
           "cmovb %%rax, %%r11\n"
           "cmpl $48, %%r11d\n"
           "je %l[failed]\n"
           TRACER_RSEQ_FIND_ROOM
           TRACER_RSEQ_WRITE_HEADER
           "movq %[text_at], %%rdx\n"
           "movups (%[arguments]), %%xmm0\n"
           "movups %%xmm0, (%%rax)\n"
           "addq %%rdx, %%rax\n"
           "movups %%xmm1, (%%rax)\n"
           "movups %%xmm2, 16(%%rax)\n"
           "movups %%xmm3, 32(%%rax)\n"
           "movb $0, (%%rax, %%r11)\n"
           "movups 16(%[arguments], %%rdx), %%xmm0\n"
           "movups %%xmm0, 1(%%rax, %%r11)\n"
           "addq %%r11, %%r10\n"
           TRACER_RSEQ_COMMIT
           : : TRACER_RSEQ_EVENT_OPERANDS, [text_at] "m"(text_at)
           : "memory", "cc", "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",
             "xmm3" : failed);
  return true;
failed:
  return false;
}

// r14 is the room that is left for slices, r8 the step, r11 its arguments, and r12 and r13 its
// slice. A string is measured as it is copied, so it does no harm if another thread changes it.
// Clang may keep its frame in rbx, and then does not honour a clobber of that.
template <int Delay, Time Source>
inline bool write_steps(const ptrdiff_t& area, const Plan* const& plan, const char* arguments,
                        uint64_t time, std::span<const char> contexts) {
  const char* const first_context = contexts.data();
  const size_t context_bytes = contexts.size();
  asm goto(TRACER_RSEQ_FIND_ROOM
           "notq %%rax\n"
           "movq %c[most](%%r8), %%r14\n"
           "cmpq %%r14, %%rax\n"
           "cmovb %%rax, %%r14\n"
           TRACER_RSEQ_WRITE_HEADER
           "subq %c[size](%%r8), %%r10\n" // from here on, r10 + rax is the new head
           "addq %c[header_size](%%r8), %%r10\n"
           "subq %%rax, %%r10\n"
           ".if !%c[is_anchored]\n"
           "movq %[first_context], %%r11\n"
           "movq %[context_bytes], %%rcx\n"
           TRACER_RSEQ_COPY("%%r11", "%%rcx")
           ".endif\n"
           "movq %c[steps](%%r8), %%r8\n"
           "movq %[arguments], %%r11\n"
           "pxor %%xmm1, %%xmm1\n"
           "jmp 10f\n"

           "7: cmpb $2, -6(%%r8)\n" // an array, or a sequence with its count
           "movl -4(%%r8), %%ecx\n"
           "cmove %%rcx, %%r13\n"
           "je 8f\n"
           "movl %%r13d, (%%rax)\n"
           "addq $4, %%rax\n"
           "8: movzbl -5(%%r8), %%ecx\n"
           "cmpq %%r14, %%r13\n"
           "jae %l[failed]\n"
           "imulq %%rcx, %%r13\n"
           "testq %%r13, %%r13\n"
           "jz 10f\n"
           "subq %%r13, %%r14\n"
           "jbe %l[failed]\n"
           "testq %%r12, %%r12\n"
           "jz %l[failed]\n"
           "leal -1(%%r13), %%ecx\n"
           "andl $-16, %%ecx\n"
           "addl %%r12d, %%ecx\n"
           TRACER_RSEQ_CHECK_UNIT_AT_ECX
           TRACER_RSEQ_COPY("%%r12", "%%r13")
           "jmp 10f\n"

           "9: movq (%%r11, %%rcx), %%r12\n" // a slice; the flags still say whether it is a string
           "movq 8(%%r11, %%rcx), %%r13\n"
           "leaq 16(%%r11, %%rcx), %%r11\n"
           "leaq 8(%%r8), %%r8\n"
           "ja 7b\n"
           "testq %%r12, %%r12\n"
           "jz %l[failed]\n"
           "cmpq %%r14, %%r13\n"
           "cmova %%r14, %%r13\n"
           "xorl %%edx, %%edx\n"
           "testq %%r13, %%r13\n"
           "jz 13f\n"
           "movl %%r12d, %%ecx\n"
           TRACER_RSEQ_CHECK_UNIT_AT_ECX
           TRACER_RSEQ_COPY_TEXT_UNIT
           "jnz 12f\n"
           "movl %%r12d, %%ecx\n" // the later units are aligned, so none crosses a page
           "andl $15, %%ecx\n"
           "subq %%rcx, %%rdx\n"
           "11: addq $16, %%rdx\n"
           "cmpq %%r13, %%rdx\n"
           "jae 13f\n"
           TRACER_RSEQ_COPY_TEXT_UNIT
           "jz 11b\n"
           "12: rep bsfl %%ecx, %%ecx\n"
           "addq %%rcx, %%rdx\n"
           "13: cmpq %%r13, %%rdx\n"
           "cmova %%r13, %%rdx\n"
           "subq %%rdx, %%r14\n"
           "jbe %l[failed]\n"
           "movb $0, (%%rax, %%rdx)\n"
           "leaq 1(%%rax, %%rdx), %%rax\n"

           "10: movzwl (%%r8), %%ecx\n" // a step's scalars
           TRACER_RSEQ_COPY("%%r11", "%%rcx")
           "cmpb $1, 2(%%r8)\n"
           "jae 9b\n"
           "addq %%rax, %%r10\n"
           TRACER_RSEQ_COMMIT
           : : TRACER_RSEQ_EVENT_OPERANDS, [first_context] "rmi"(first_context),
               [context_bytes] "rmi"(context_bytes), [steps] "i"(offsetof(Plan, steps)),
               [most] "i"(offsetof(Plan, max_slice_bytes))
           : "memory", "cc", "rax", "r14", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13",
             "xmm0", "xmm1" : failed);
  return true;
failed:
  return false;
}
// clang-format on

}  // namespace tracer::arch::rseq
