#pragma once

// Probes read their rules in read sections. The one writer, the helper thread, never waits for
// them: a thread that left a section by siglongjmp would hold it up for ever. It polls the
// readers, and leaks what they may hold.
//
// A restartable sequence is a read section too, at no cost: a grace period aborts those under way.

#include "libtracer/thread_state.h"

namespace tracer::library {

// These need `thread_state.sections`. Their fences pair with the membarrier in rcu.cpp. A signal
// handler's sections are balanced, so it may interrupt them anywhere.

[[gnu::always_inline]] inline void enter_read_section() {
  uint32_t& depth = *thread_state.sections;
  store_relaxed(depth, load_relaxed(depth) + 1);
  signal_fence();
}

[[gnu::always_inline]] inline void leave_read_section() {
  uint32_t& depth = *thread_state.sections;
  signal_fence();
  store_relaxed(depth, load_relaxed(depth) - 1);
}

// Lets a thread without `thread_state.sections` enter read sections. It gets a counter of its own
// for good if it can. Otherwise it is counted in one that all threads share, while this exists.
// Takes no lock, and is safe in a signal handler.
class ReaderRegistration {
 public:
  ReaderRegistration();
  ReaderRegistration(const ReaderRegistration&) = delete;
  ReaderRegistration& operator=(const ReaderRegistration&) = delete;
  ~ReaderRegistration();

 private:
  bool is_shared_ = false;
};

// Each thread's rseq area, or 0 if a grace period cannot abort sequences.
extern constinit ptrdiff_t restartable_area [[gnu::visibility("hidden")]];

// Callers of these hold the library's lock.

void initialize_rcu();
void forget_other_readers_after_fork();

// Calls `destroy` once no read section can hold `object`, which is no longer published.
void retire(void* object, void (*destroy)(void*));

// Never waits. Returns whether anything is left for a later call.
bool reclaim();

}  // namespace tracer::library
