#include "sessiond/kernel/backend/backend.h"

#include "lib/base/error.h"

#include "sessiond/kernel/system/proc_task.h"

namespace tracer::sessiond::kernel {

tracer_follow identify(pid_t process) {
  const std::string folder = fmt::format("/proc/{}", process);
  const std::optional<ProcTask> task = read_task(folder);
  const uint32_t pid_namespace = read_pid_namespaces(folder, 1).front();
  if (!task || pid_namespace == 0) fail("cannot follow process {}: it is not in /proc", process);
  return {static_cast<uint32_t>(task->tids.back()), pid_namespace};
}

std::vector<TrackedList> tracked_lists(const Config& config) {
  std::vector<TrackedList> lists;
  size_t total = 0;
  for (const auto& [attribute, unused] : tracked_attributes) {
    const Tracker& tracker = config.tracker(Domain::kernel, attribute);
    TrackerSpec spec = tracker.spec(Domain::kernel, attribute);
    total += spec.values.size();
    const tracer_track_mode mode = spec.all ? TRACER_TRACK_UNLISTED : TRACER_TRACK_LISTED;
    lists.push_back({tracker.restricts() ? mode : TRACER_TRACK_ALL, std::move(spec.values)});
  }
  if (total > TRACER_MAX_TRACKED)
    fail("a session tracks at most {} values in the kernel", TRACER_MAX_TRACKED);
  return lists;
}

}  // namespace tracer::sessiond::kernel
