#pragma once

// Probes read their rules in liburcu's read sections. The one writer, the helper thread, never
// calls synchronize_rcu: that would wait for ever, holding a lock that fork needs, on a thread
// that left a section by siglongjmp. It watches the readers itself, and leaks what they may hold.

// As liburcu declares it, but constinit, so that no use checks for a dynamic initialiser.
extern "C" constinit thread_local struct urcu_bp_reader* urcu_bp_reader;

// Inlines the read side, whose functions liburcu keeps small enough for use under any licence.
#define _LGPL_SOURCE  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
#include <urcu/urcu-bp.h>

#include "libtracer/thread_state.h"

namespace tracer::library {

inline bool is_registered_reader() { return thread_state.reader == URCU_TLS(urcu_bp_reader); }

// Needed before this thread's first read section. May map memory; false if that fails.
bool register_reader();

// Callers of these hold the library's lock.

// Calls `destroy` once no read section can hold `object`, which is no longer published.
void retire(void* object, void (*destroy)(void*));

// Never waits. Returns whether anything is left for a later call.
bool reclaim();

}  // namespace tracer::library
