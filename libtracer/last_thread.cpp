#include "libtracer/last_thread.h"

#include <sys/stat.h>

#include "libtracer/helper.h"
#include "libtracer/runtime.h"

namespace tracer::library {
namespace {

pthread_key_t main_thread_key;
bool has_key = false;

// Without /proc this says yes: tracing then ends early, but the process can exit.
bool only_ours_are_left() {
  constexpr nlink_t folder_links = 2;
  constexpr nlink_t ours = 3;  // the ended main thread, the helper and the watcher
  struct stat tasks {};
  return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= folder_links + ours;
}

// The last thread calls exit(). That cannot be the helper, which has no standard output to flush.
void* outlive_helper(void* /*unused*/) {
  while (!only_ours_are_left()) sleep_ns(20 * millisecond);
  const Locked locked;
  stop_helper();
  return nullptr;
}

void on_main_thread_exit(void* /*unused*/) {
  pthread_t watcher{};
  if (start_quiet_thread(watcher, outlive_helper, nullptr)) return;
  const Locked locked;
  stop_helper();
}

}  // namespace

void watch_main_thread() {
  if (gettid() != getpid()) return;
  if (!has_key) has_key = pthread_key_create(&main_thread_key, on_main_thread_exit) == 0;
  if (has_key) pthread_setspecific(main_thread_key, &has_key);
}

}  // namespace tracer::library
