#pragma once

// lib/arch/cpu.h says what each of these does.

#include <emmintrin.h>
#include <pthread.h>

#include <cstdint>

#include "lib/base/memory.h"

namespace tracer::arch {

constexpr bool runs_jit_code = sizeof(void*) == 8;  // not under the x32 ABI

constexpr bool has_tsc = true;
[[gnu::always_inline]] inline uint64_t read_tsc() { return __builtin_ia32_rdtsc(); }
inline uint64_t read_tsc_ordered() {
  __builtin_ia32_lfence();
  return read_tsc();
}
inline uint64_t scale_ticks(uint64_t ticks, uint64_t scale) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(ticks) * scale >> 64U);
}

inline void prefetch_for_writing(const char* address) {
  asm volatile("prefetchw (%0)" : : "r"(address));  // the builtin would only ask to read
}

inline uint64_t local_increment(uint64_t& word) {
  uint64_t old = 1;  // a signal cannot split one instruction, so it needs no lock prefix
  asm("xaddq %0, %1" : "+r"(old), "+m"(word) : : "cc");
  return old;
}

// Assembly hides the read past the string's end from the compiler.
constexpr bool has_copy_16 = true;
[[gnu::always_inline]] inline unsigned copy_16_and_find_nuls(char* to, const char* from) {
  __m128i bytes;
  asm volatile("movups (%1), %0" : "=x"(bytes) : "r"(from) : "memory");
  store_unaligned(to, bytes);
  return static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())));
}

inline const void* dtv_start([[maybe_unused]] pthread_t thread) {
#if defined(__GLIBC__)
  const uintptr_t second_entry = reinterpret_cast<const uintptr_t*>(thread)[1];
  return reinterpret_cast<const void*>(second_entry - 2 * sizeof(void*));
#else
  return nullptr;
#endif
}

}  // namespace tracer::arch
