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

// A hint, which never faults.
inline void prefetch_for_writing(const char* /*address*/) {}

// Returns the old value. It need only be atomic against this thread's signal handlers.
inline uint64_t local_increment(uint64_t& word) {
  return __atomic_fetch_add(&word, 1, __ATOMIC_RELAXED);
}

// Copies 16 bytes of a string that may end sooner, and returns a bit for each NUL among them.
constexpr bool has_copy_16 = false;
inline unsigned copy_16_and_find_nuls(char* /*to*/, const char* /*from*/) { return 0; }

// The start of the table of a thread's local storage (glibc's DTV), or null if unknown.
inline const void* dtv_start(pthread_t /*thread*/) { return nullptr; }

}  // namespace tracer::arch

#endif
