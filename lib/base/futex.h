#pragma once

// Futexes that work across processes. Lean: libtracer uses them too.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdint>

#include "lib/base/time.h"

namespace tracer {

// A wait may end early for no reason.
inline void futex_wait(uint32_t* word, uint32_t expected, uint64_t timeout_ns) {
  const timespec timeout = to_timespec(timeout_ns);
  syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout, nullptr, 0);
}

// In one system call, so that a caller who is killed cannot clear the word and wake nobody.
inline void futex_clear_and_wake(uint32_t* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_OP, INT_MAX, nullptr, word,
          FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_LT, 0));
}

inline void futex_wake(uint32_t* word) {
  syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace tracer
