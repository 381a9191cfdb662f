#pragma once

#include <functional>
#include <vector>

#include "sessiond/config/config.h"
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

// Whether a rule asks for one of the events tracer:*.
bool records_own_event(const Config& config, std::string_view name);

// LTTng's state dump: the processes that `follows` accepts, with their threads and open files,
// and the block devices. It also has the present state of what the events tracer:* record.
std::vector<StateEvent> dump_state(const Config& config, const Follows& follows);
// What the events tracer:* leave open when recording stops.
std::vector<StateEvent> dump_final_state(const Config& config, const Follows& follows);

}  // namespace tracer::sessiond::kernel
