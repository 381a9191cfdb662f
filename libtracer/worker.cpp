#include "libtracer/worker.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "libtracer/helper.h"
#include "libtracer/runtime.h"

namespace tracer::library {
namespace {

enum class Watched : uint8_t { alive, ended, ended_as_main };

pthread_key_t watch_key;
bool has_key = false;
Watched watched = Watched::alive;

// A main thread that has ended stays in the list, but has no executable.
// Without /proc, the helper ends with the main thread, so that the process can exit.
bool only_library_threads_remain() {
  const size_t others = count_other_threads();
  if (watched == Watched::ended_as_main) return others <= 1;
  char ignored = 0;
  return others == 1 && readlink("/proc/self/exe", &ignored, 1) < 0 && errno == ENOENT &&
         count_other_threads() == 1;  // the main thread may have started one in between
}

void run_worker() {
  prctl(PR_SET_NAME, "tracer");
  uint64_t delay = millisecond;
  while (runtime.worker.should_run()) {
    if (runtime.state_dumps.is_due()) {
      runtime.state_dumps.serve();
    } else if (watched == Watched::alive) {
      wait_for_progress();
    } else if (only_library_threads_remain()) {
      // The last thread calls exit(). That cannot be the helper, which has no output to flush.
      stop_helper();
      runtime.worker.leave();
    } else {
      wait_for_progress(delay);
      delay = std::min(delay + delay / 4, second);
    }
  }
}

void on_watched_thread_exit(void* /*unused*/) {
  const ApiCall call;
  watched = gettid() == getpid() ? Watched::ended_as_main : Watched::ended;
  notify_progress();
  if (start_worker() != 0) stop_helper();
}

}  // namespace

int start_worker() {
  const bool has_work = !runtime.state_dumps.empty() || watched != Watched::alive;
  if (!has_work || !runtime.wants_threads()) return 0;
  // Callbacks get as much stack as the program's own threads.
  pthread_attr_t defaults;
  size_t stack_size = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack_size);
  pthread_attr_destroy(&defaults);
  return runtime.worker.start(run_worker, stack_size);
}

void stop_worker() { runtime.worker.stop(notify_progress); }

void watch_this_thread() {
  watched = Watched::alive;
  if (!has_key) has_key = pthread_key_create(&watch_key, on_watched_thread_exit) == 0;
  if (has_key) pthread_setspecific(watch_key, &has_key);
}

void prepare_to_watch_this_thread() {
  if (!has_key || pthread_getspecific(watch_key) != nullptr) return;
  pthread_setspecific(watch_key, &has_key);
  pthread_setspecific(watch_key, nullptr);
}

size_t count_other_threads() {
  constexpr size_t folder_links = 2;
  const size_t ours = (runtime.helper.is_running() ? 1 : 0) + (runtime.worker.is_running() ? 1 : 0);
  struct stat tasks {};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink < folder_links + ours) return 0;
  return tasks.st_nlink - folder_links - ours;
}

}  // namespace tracer::library
