#pragma once

// lib/arch/rseq.h declares these, and is the file to include. A sequence lies between labels 1
// and 2, and the kernel aborts it to label 4.

// glibc 2.35 and later register an area for each thread, unless told not to.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace tracer::arch::rseq {

inline ptrdiff_t find_area() {
  return &__rseq_size != nullptr && __rseq_size != 0 ? __rseq_offset : 0;
}

inline uint32_t current_cpu(ptrdiff_t area) {
  uint32_t cpu = 0;
  asm volatile("movl %%fs:4(%1), %0" : "=r"(cpu) : "r"(area));
  return cpu;
}

// clang-format off
#define TRACER_RSEQ_DELAY ".rept %c[delay]; pause; .endr\n"
#define TRACER_RSEQ_BEGIN(area)                            \
  ".pushsection __rseq_cs, \"aw?\"\n"                      \
  ".balign 32\n"                                           \
  "3: .long 0, 0\n"                                        \
  ".quad 1f, 2f - 1f, 4f\n"                                \
  ".popsection\n"                                          \
  ".pushsection __rseq_failure, \"ax?\"\n"                 \
  ".byte 0x0f, 0xb9, 0x3d\n" /* ud1, around the */         \
  ".long 0x53053053\n"       /* signature glibc gave */    \
  "4: jmp %l[failed]\n"                                    \
  ".popsection\n"                                          \
  "leaq 3b(%%rip), %%rax\n"                                \
  "movq %%rax, %%fs:8(" area ")\n"                         \
  "1:\n"

inline bool count(const ptrdiff_t& area, const Plan* const& plan) {
  static_assert(offsetof(Counter, stride) == 4 && offsetof(Counter, first) == 8 &&
                offsetof(Counter, active) == 16);
  asm goto("movq %[area], %%r9\n"
           TRACER_RSEQ_BEGIN("%%r9")
           "movq %[plan], %%r8\n"
           "movl %%fs:4(%%r9), %%ecx\n"
           "cmpl %c[counter](%%r8), %%ecx\n"
           "jae %l[failed]\n"
           "movq %c[counter]+16(%%r8), %%rax\n"
           "cmpl $0, (%%rax)\n"
           "je %l[failed]\n"
           "imull %c[counter]+4(%%r8), %%ecx\n"
           "addq %c[counter]+8(%%r8), %%rcx\n"
           "addq $1, (%%rcx)\n"
           "2:\n"
           : : [area] "m"(area), [plan] "m"(plan), [counter] "i"(offsetof(Plan, counter))
           : "memory", "cc", "rax", "rcx", "r8", "r9" : failed);
  return true;
failed:
  return false;
}

#define TRACER_RSEQ_FIND_PAIR                              \
  TRACER_RSEQ_BEGIN("%[area]")                             \
  "movl %%fs:4(%[area]), %%eax\n"                          \
  "cmpl %[cpus], %%eax\n"                                  \
  "jae %l[failed]\n"                                       \
  "cmpl $0, %[active]\n"                                   \
  "je %l[failed]\n"                                        \
  "imull %[stride], %%eax\n"
#define TRACER_RSEQ_PAIR_OPERANDS                                                  \
  [area] "r"(area), [cpus] "rm"(counter.cpu_count), [first] "r"(counter.first),    \
  [stride] "rm"(counter.stride), [active] "m"(*counter.active)

inline bool count(ptrdiff_t area, const Counter& counter) {
  asm goto(TRACER_RSEQ_FIND_PAIR
           "addq $1, (%[first], %%rax)\n"
           "2:\n"
           : : TRACER_RSEQ_PAIR_OPERANDS : "memory", "cc", "rax" : failed);
  return true;
failed:
  return false;
}

// One store changes both words, so that no kill can part them.
inline bool count(ptrdiff_t area, const Counter& counter, uint64_t value) {
  using Pair = uint64_t __attribute__((vector_size(16)));
  const Pair step{1, value};
  asm goto(TRACER_RSEQ_FIND_PAIR
           "movdqa (%[first], %%rax), %%xmm1\n"
           "paddq %[step], %%xmm1\n"
           "movdqa %%xmm1, (%[first], %%rax)\n"
           "2:\n"
           : : TRACER_RSEQ_PAIR_OPERANDS, [step] "x"(step)
           : "memory", "cc", "rax", "xmm1" : failed);
  return true;
failed:
  return false;
}

template <int Delay>
inline bool commit_pieces(const Commit& commit, std::span<const Piece> pieces) {
  static_assert(sizeof(Piece) == 24 && offsetof(Piece, is_text) == 16);
  const Piece* const first = pieces.data();
  const Piece* const end = first + pieces.size();
  asm goto(TRACER_RSEQ_BEGIN("%[area]")
           "cmpl %[cpu], %%fs:4(%[area])\n"
           "jne %l[failed]\n"
           "cmpq %[head], (%[control])\n"
           "jne %l[failed]\n"
           "cmpl $0, %[active]\n"
           "je %l[failed]\n"
           "movq %[time], %c[ceiling](%[control])\n"
           TRACER_RSEQ_DELAY
           "movq %[to], %%rdi\n"
           "movq %[first], %%rdx\n"
           "5: movq (%%rdx), %%rsi\n"
           "movq 8(%%rdx), %%rcx\n"
           "testq %%rsi, %%rsi\n"
           "jz 6f\n"
           "cmpb $0, 16(%%rdx)\n"
           "jne 8f\n"
           "rep movsb\n"
           "jmp 7f\n"
           "8: cmpq $16, %%rcx\n" // text: 16 bytes at a time while there is no NUL
           "jb 9f\n"
           "movups (%%rsi), %%xmm0\n"
           "movups %%xmm0, (%%rdi)\n"
           "pxor %%xmm1, %%xmm1\n"
           "pcmpeqb %%xmm1, %%xmm0\n"
           "pmovmskb %%xmm0, %%eax\n"
           "testl %%eax, %%eax\n"
           "jnz 9f\n"
           "addq $16, %%rsi\n"
           "addq $16, %%rdi\n"
           "subq $16, %%rcx\n"
           "jmp 8b\n"
           "9: jrcxz 7f\n"
           "movzbl (%%rsi), %%eax\n"
           "testl %%eax, %%eax\n"
           "jnz 10f\n"
           "movb $0x23, %%al\n"
           "10: movb %%al, (%%rdi)\n"
           "incq %%rsi\n"
           "incq %%rdi\n"
           "decq %%rcx\n"
           "jmp 9b\n"
           "6: xorl %%eax, %%eax\n"
           "rep stosb\n"
           "7: addq $24, %%rdx\n"
           "cmpq %[end], %%rdx\n"
           "jb 5b\n"
           TRACER_RSEQ_DELAY
           "movq %[new_head], (%[control])\n"
           "2:\n"
           : : [area] "r"(commit.area), [cpu] "r"(commit.cpu), [active] "m"(*commit.active),
               [control] "r"(commit.control), [head] "r"(commit.head), [time] "r"(commit.time),
               [new_head] "r"(commit.new_head), [to] "m"(commit.to), [first] "m"(first),
               [end] "m"(end), [delay] "i"(Delay),
               [ceiling] "i"(offsetof(tracer_ring_control, time_ceiling))
           : "memory", "cc", "rax", "rcx", "rdx", "rsi", "rdi", "xmm0", "xmm1" : failed);
  return true;
failed:
  return false;
}
// clang-format on

}  // namespace tracer::arch::rseq
