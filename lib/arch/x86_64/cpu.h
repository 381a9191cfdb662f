#pragma once

// lib/arch/cpu.h says what each of these does.

#include <pthread.h>

#include <cstdint>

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

inline uint64_t local_increment(uint64_t& word) {
  uint64_t old = 1;  // a signal cannot split one instruction, so it needs no lock prefix
  asm("xaddq %0, %1" : "+r"(old), "+m"(word) : : "cc");
  return old;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes there
inline void count_atomically(uint64_t* pair, uint64_t value) {
  uint64_t count = __atomic_load_n(&pair[0], __ATOMIC_RELAXED);
  uint64_t sum = __atomic_load_n(&pair[1], __ATOMIC_RELAXED);
  for (;;) {
    bool is_done = false;
    asm volatile("lock cmpxchg16b (%[pair])"
                 : "=@ccz"(is_done), "+a"(count), "+d"(sum)
                 : [pair] "r"(pair), "b"(count + 1), "c"(sum + value)
                 : "memory");
    if (is_done) return;
  }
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
