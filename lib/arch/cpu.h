#pragma once

// What depends on the instruction set, apart from rseq.h. Lean. This file has the portable forms
// and says what each must do. A port is a folder beside x86_64/ that defines the same names.

#if defined(__x86_64__)
#include "lib/arch/x86_64/cpu.h"
#else

#include <pthread.h>

#include <cstdint>

namespace tracer::arch {

// Whether the code that jit/ generates in the daemon can run in this program.
constexpr bool runs_jit_code = false;

// The time-stamp counter. The ordered read first waits for the instructions before it.
constexpr bool has_tsc = false;
inline uint64_t read_tsc() { return 0; }
inline uint64_t read_tsc_ordered() { return 0; }
// ticks * scale / 2^64.
inline uint64_t scale_ticks(uint64_t /*ticks*/, uint64_t /*scale*/) { return 0; }

// Returns the old value. It need only be atomic against this thread's signal handlers.
inline uint64_t local_increment(uint64_t& word) {
  return __atomic_fetch_add(&word, 1, __ATOMIC_RELAXED);
}

// Adds 1 to the first word and `value` to the second. Where it can, a port does both at once.
inline void count_atomically(uint64_t* pair, uint64_t value) {
  __atomic_fetch_add(&pair[1], value, __ATOMIC_RELAXED);
  __atomic_fetch_add(&pair[0], 1, __ATOMIC_RELEASE);
}

// The start of the table of a thread's local storage (glibc's DTV), or null if unknown.
inline const void* dtv_start(pthread_t /*thread*/) { return nullptr; }

}  // namespace tracer::arch

#endif
