#pragma once

#include <functional>
#include <vector>

#include "sessiond/output/state_event.h"

namespace tracer::sessiond::kernel {

struct ProcessIdentity {
  uint64_t pid = 0;
  uint64_t vpid = 0;
  uint64_t uid = 0;
  uint64_t gid = 0;
  uint64_t cgroup_id = 0;
};

using Follows = std::function<bool(const ProcessIdentity&)>;

// False too if the process is gone.
bool is_followed(int32_t pid, const Follows& follows);

// LTTng's state dump: the processes that `follows` accepts, with their threads and open files,
// and the block devices.
std::vector<StateEvent> dump_state(const Follows& follows);

}  // namespace tracer::sessiond::kernel
