#include "libtracer/fork.h"

#include "libtracer/heap.h"
#include "libtracer/helper.h"
#include "libtracer/pause.h"
#include "libtracer/process_info.h"
#include "libtracer/rcu.h"
#include "libtracer/runtime.h"
#include "libtracer/sanitizers.h"
#include "libtracer/worker.h"

// A program that uses liburcu-bp leaves these to us, as the manual tells it to.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void urcu_bp_before_fork();
[[gnu::weak, gnu::visibility("default")]] void urcu_bp_after_fork_parent();
[[gnu::weak, gnu::visibility("default")]] void urcu_bp_after_fork_child();
}

namespace tracer::library {
namespace {

bool fork_holds_walk = false;
bool fork_has_paused = false;

// In the child of a process that has threads, ThreadSanitizer forbids new ones and LeakSanitizer
// warns of the old. So a program without threads of its own forks without ours.
bool pause_for_sanitizer() {
  if (!under_thread_sanitizer() && !under_leak_sanitizer()) return false;
  const ApiCall call;
  const size_t others = count_other_threads();
  const size_t when_alone = under_thread_sanitizer() ? 2 : 1;  // it has a thread itself
  if (others == 0 || others > when_alone || runtime.state_dumps.is_in_callback()) return false;
  pause_threads();
  return true;
}

void before_fork() {
  const KeepErrno keep;
  prepare_to_watch_this_thread();
  const bool has_paused = pause_for_sanitizer();
  const bool holds_walk = hold_library_walk();
  pthread_mutex_lock(&runtime.lock);
  // A thread that is starting may hold locks of the allocator or a sanitizer.
  runtime.helper.wait_for_start();
  runtime.worker.wait_for_start();
  fork_holds_walk = holds_walk;
  fork_has_paused = has_paused;
  lock_heap();
  if (&urcu_bp_before_fork != nullptr) urcu_bp_before_fork();
}

void after_fork_in_parent() {
  const KeepErrno keep;
  const Uncancellable uncancellable;
  if (&urcu_bp_after_fork_parent != nullptr) urcu_bp_after_fork_parent();
  unlock_heap();
  if (fork_holds_walk) release_library_walk();
  if (fork_has_paused) resume_threads();
  pthread_mutex_unlock(&runtime.lock);
}

void after_fork_in_child() {
  const KeepErrno keep;
  const Uncancellable uncancellable;
  if (&urcu_bp_after_fork_child != nullptr) urcu_bp_after_fork_child();
  unlock_heap();
  if (fork_holds_walk) {
    release_library_walk();
  } else {
    reset_library_walk();
  }
  forget_other_readers_after_fork();
  thread_state.next_span_id = 0;
  thread_state.anchor.expiry = 0;
  forget_helper();
  invalidate_contexts();
  for (DaemonLink& link : runtime.active_links()) link.forget_connection_after_fork();
  runtime.state_dumps.forget_after_fork();
  runtime.helper = {};
  runtime.worker = {};
  if (fork_has_paused) {
    --runtime.pauses;
  } else if (under_thread_sanitizer()) {
    runtime.may_start_threads = false;
  }
  watch_this_thread();
  start_threads(true);
  pthread_mutex_unlock(&runtime.lock);
}

}  // namespace

bool install_fork_handlers() {
  return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

}  // namespace tracer::library
