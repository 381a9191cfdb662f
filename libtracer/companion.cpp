#include "libtracer/companion.h"

#include <sys/stat.h>

#include "libtracer/helper.h"
#include "libtracer/runtime.h"

namespace tracer::library {
namespace {

enum class Watched : uint8_t { lives, ended, ended_as_main };

pthread_key_t watch_key;
bool has_key = false;
Watched watched = Watched::lives;

// A main thread that has ended stays in the list, but has no executable.
// Without /proc, the helper goes with the main thread, so that the process can exit.
bool only_ours_are_left() {
  const size_t others = count_other_threads();
  if (watched == Watched::ended_as_main) return others <= 1;
  char ignored = 0;
  return others == 1 && readlink("/proc/self/exe", &ignored, 1) < 0 && errno == ENOENT &&
         count_other_threads() == 1;  // the main thread may have started one in between
}

void run_companion() {
  uint64_t delay = millisecond;
  while (runtime.companion.caller_goes_on()) {
    if (runtime.state_dumps.is_due()) {
      runtime.state_dumps.serve();
    } else if (watched == Watched::lives) {
      await_progress();
    } else if (only_ours_are_left()) {
      // The last thread calls exit(). That cannot be the helper, which has no output to flush.
      stop_helper();
      runtime.companion.leave();
    } else {
      await_progress(delay);
      delay = std::min(delay + delay / 4, second);
    }
  }
}

void on_watched_thread_exit(void* /*unused*/) {
  const Entered entered;
  watched = gettid() == getpid() ? Watched::ended_as_main : Watched::ended;
  announce_progress();
  if (start_companion() != 0) stop_helper();
}

}  // namespace

int start_companion() {
  const bool has_work = !runtime.state_dumps.empty() || watched != Watched::lives;
  return has_work && runtime.wants_threads() ? runtime.companion.start(run_companion, 0) : 0;
}

void stop_companion() { runtime.companion.stop(announce_progress); }

void watch_this_thread() {
  watched = Watched::lives;
  if (!has_key) has_key = pthread_key_create(&watch_key, on_watched_thread_exit) == 0;
  if (has_key) pthread_setspecific(watch_key, &has_key);
}

size_t count_other_threads() {
  constexpr size_t folder_links = 2;
  const size_t ours = (runtime.helper.runs() ? 1 : 0) + (runtime.companion.runs() ? 1 : 0);
  struct stat tasks {};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink < folder_links + ours) return 0;
  return tasks.st_nlink - folder_links - ours;
}

}  // namespace tracer::library
