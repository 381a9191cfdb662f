#include "sessiond/apps/user_rings.h"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/arch/tsc.h"
#include "lib/base/time.h"
#include "lib/base/trace_clock.h"
#include "lib/ring/ring_file.h"
#include "sessiond/common/grant_handle.h"
#include "sessiond/config/channel_options.h"

namespace tracer::sessiond {
namespace {

// A child writes to its parent's rings until it has registered, also after the parent has ended.
constexpr int ticks_of_grace = 2;
// A snapshot is often taken because a process has died.
constexpr size_t departed_for_snapshots = 16;

}  // namespace

void UserRings::begin(const Channel& channel, uint32_t contexts) {
  contexts_[channel.stream_class] = contexts;
  const uint32_t owner = origin_.owner.uid;
  if (!channel.spec.per_process) find_or_make(of_users_, owner, channel, fmt::format("u{}", owner));
}

const Plan::Rings& UserRings::rings_for(const Channel& channel, const Application& application) {
  const auto& [pid, uid, gid] = application.peer;
  if (!channel.spec.per_process)
    return find_or_make(of_users_, uid, channel, fmt::format("u{}", uid)).rings;
  // After exec a pid comes again, so the name has the connection's number too.
  Set& set = find_or_make(of_applications_, application.number, channel,
                          fmt::format("p{}-{}", pid, application.number));
  set.pid = pid;
  return set.rings;
}

UserRings::Set& UserRings::find_or_make(ByOwner& sets, uint64_t owner, const Channel& channel,
                                        const std::string& suffix) {
  const std::pair key(owner, channel.stream_class);
  if (const auto found = sets.find(key); found != sets.end()) return found->second;
  const ChannelSpec& spec = channel.spec;
  const ring::Geometry geometry = geometry_of(spec);
  const std::string name = fmt::format("{}_{}", spec.name, suffix);
  auto file = std::make_shared<Fd>(
      origin_.ring_folder ? origin_.ring_folder->create_rings(
                                {name, channel.stream_class, geometry, trace_time() - millisecond})
                          : ring::create_ring_file(geometry, "tracer-ring-" + name));
  const uint64_t number = trace_.add_rings(channel, name, geometry, {file->get()});
  const application::Attach attach{new_handle(),
                                   geometry,
                                   arch::tsc_scale(),
                                   contexts_[channel.stream_class],
                                   spec.read_timer_ns == 0,
                                   1,
                                   spec.blocking_timeout_ns,
                                   spec.prefault};
  return sets[key] = {{attach, std::move(file)}, name, number};
}

void UserRings::forget(const Application& application) {
  auto set = of_applications_.lower_bound({application.number, 0});
  for (; set != of_applications_.end() && set->first.first == application.number;
       set = of_applications_.erase(set)) {
    set->second.process.reset(static_cast<int>(syscall(SYS_pidfd_open, set->second.pid, 0)));
    departed_.push_back(std::move(set->second));
  }
}

// A process that has paused its helper goes on writing, until it registers again.
bool UserRings::may_be_written(const Set& departed) const {
  pollfd ended{departed.process.get(), POLLIN, 0};
  return departed.process && poll(&ended, 1, 0) == 0 &&
         std::ranges::none_of(of_applications_,
                              [&](const auto& live) { return live.second.pid == departed.pid; });
}

bool UserRings::tick() {
  const size_t kept = origin_.holds_rings ? departed_for_snapshots : 0;
  size_t excess = departed_.size() - std::min(departed_.size(), kept);
  for (auto set = departed_.begin(); excess > 0; --excess) {
    if (may_be_written(*set) || ++set->ticks_since_exit < ticks_of_grace ||
        !trace_.retire_rings(set->number)) {
      ++set;
      continue;
    }
    const std::string name = std::move(set->name);
    set = departed_.erase(set);
    if (origin_.ring_folder) origin_.ring_folder->remove_rings(name);
  }
  return departed_.size() > kept;
}

}  // namespace tracer::sessiond
