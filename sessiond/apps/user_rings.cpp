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

std::string name_for_user(const Channel& channel, uint32_t uid) {
  return fmt::format("{}_u{}", channel.spec.name, uid);
}

// With a folder, this is for the folder's worker.
std::shared_ptr<RingSet> create_rings(RingFolder* folder, const ChannelSpec& spec,
                                      uint32_t stream_class, const std::string& name) {
  const SharedFd file =
      folder != nullptr
          ? folder->create_rings(name, geometry_of(spec))
          : std::make_shared<Fd>(ring::create_ring_file(geometry_of(spec), "tracer-ring-" + name));
  return std::make_shared<RingSet>(spec, stream_class, name, std::vector{file});
}

// Null if they are yet to be made, or could not be.
std::shared_ptr<RingSet> if_made(const Future<std::shared_ptr<RingSet>>& rings) try {
  return is_ready(rings) ? result_of(rings) : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

std::shared_ptr<RingSet> UserRings::prepare(const TraceOrigin& origin, const Channel& channel,
                                            Rollback& rollback) {
  if (channel.spec.per_process) return nullptr;
  const std::string name = name_for_user(channel, origin.owner.uid);
  RingFolder* folder = origin.ring_folder.get();
  const auto create = [&] {
    return create_rings(folder, channel.spec, channel.stream_class, name);
  };
  if (folder == nullptr) return create();
  std::shared_ptr<RingSet> rings = folder->worker().call(create);
  rollback.add([folder, name] {
    folder->remove_rings(name);
    folder->worker().call([] {});
  });
  return rings;
}

void UserRings::begin(const Channel& channel, uint32_t contexts,
                      const std::shared_ptr<RingSet>& prepared) {
  channels_[channel.stream_class].contexts = contexts;
  if (prepared)
    find_or_make({false, origin_.owner.uid, channel.stream_class, origin_.ring_folder != nullptr},
                 channel, prepared->name, prepared);
}

void UserRings::set_active(uint32_t stream_class, bool active) {
  const auto channel = channels_.find(stream_class);
  if (channel == channels_.end() || std::exchange(channel->second.active, active) == active) return;
  const auto change = [&](const Set& set) {
    if (set.stream_class != stream_class || set.retired.valid()) return;
    const auto job = [trace = trace_, made = set.rings, active] {
      if (const auto rings = if_made(made)) rings->set_active(active);
      trace->wake();
    };
    if (set.is_on_disk) {
      origin_.ring_folder->post_watched(job);
    } else {
      job();
    }
  };
  for (const auto& [key, set] : sets_) change(set);
  std::ranges::for_each(departed_, change);
}

std::optional<Plan::Rings> UserRings::rings_for(const Channel& channel,
                                                const Application& application, Plan& plan) {
  const auto& [pid, uid, gid] = application.peer;
  const bool per_process = channel.spec.per_process;
  // After exec a pid comes again, so the name has the connection's number too.
  const std::string name =
      per_process ? fmt::format("{}_p{}-{}", channel.spec.name, pid, application.number)
                  : name_for_user(channel, uid);
  Key key{per_process, per_process ? application.number : uid, channel.stream_class,
          origin_.ring_folder != nullptr};
  Set* set = &find_or_make(key, channel, name);
  set->pid = pid;
  const bool is_made = is_ready(set->rings);
  if (key.is_on_disk && !origin_.ring_folder->is_stalled() &&
      (!is_made || origin_.ring_folder->is_describing())) {
    plan.is_premature = true;
    return std::nullopt;
  }
  if (!is_made) {
    plan.is_provisional = true;
    key.is_on_disk = false;
    set = &find_or_make(key, channel, name + "-memory");
    set->pid = pid;
  }
  try {
    return Plan::Rings{set->attach, result_of(set->rings)->file()};
  } catch (const Error&) {
    sets_.erase(key);  // the next plan tries again
    throw;
  }
}

UserRings::Set& UserRings::find_or_make(const Key& key, const Channel& channel,
                                        const std::string& name,
                                        const std::shared_ptr<RingSet>& prepared) {
  if (const auto found = sets_.find(key); found != sets_.end()) return found->second;
  const ChannelSpec& spec = channel.spec;
  const Options options = channels_.at(key.stream_class);
  RingFolder* folder = key.is_on_disk ? origin_.ring_folder.get() : nullptr;
  const auto make = [trace = trace_, folder, spec, key, name, prepared, options] {
    std::shared_ptr<RingSet> rings =
        prepared ? prepared : create_rings(folder, spec, key.stream_class, name);
    if (folder != nullptr)
      folder->describe_rings({name, key.stream_class, geometry_of(spec), rings->created});
    rings->set_active(options.active);
    trace->add_rings(rings);
    return rings;
  };
  Future<std::shared_ptr<RingSet>> rings;
  if (folder != nullptr) {
    rings = folder->post_watched(make);
  } else {
    std::promise<std::shared_ptr<RingSet>> made;
    made.set_value(make());
    rings = made.get_future();
  }
  const application::Attach attach{new_handle(),
                                   geometry_of(spec),
                                   arch::tsc_scale(),
                                   options.contexts,
                                   spec.read_timer_ns == 0,
                                   1,
                                   spec.blocking_timeout_ns,
                                   spec.prefault};
  return sets_[key] = {rings, attach, key.stream_class, key.is_on_disk};
}

void UserRings::forget(const Application& application) {
  auto set = sets_.lower_bound({true, application.number, 0, false});
  for (; set != sets_.end() && set->first.owner == application.number; set = sets_.erase(set)) {
    set->second.process.reset(static_cast<int>(syscall(SYS_pidfd_open, set->second.pid, 0)));
    departed_.push_back(std::move(set->second));
  }
}

// A process that has paused its helper goes on writing, until it registers again.
bool UserRings::may_be_written(const Set& departed) const {
  pollfd ended{departed.process.get(), POLLIN, 0};
  return departed.process && poll(&ended, 1, 0) == 0 &&
         std::ranges::none_of(sets_, [&](const auto& live) {
           return live.first.is_of_process && live.second.pid == departed.pid;
         });
}

bool UserRings::try_to_retire(Set& departed) {
  if (may_be_written(departed) || ++departed.ticks_since_exit < ticks_of_grace ||
      !is_ready(departed.rings))
    return false;
  const std::shared_ptr<RingSet> rings = if_made(departed.rings);
  if (!rings) return true;
  if (departed.retired.valid() && !is_ready(departed.retired)) return false;
  if (!departed.retired.valid() || !result_of(std::exchange(departed.retired, {}))) {
    departed.retired = trace_->retire_rings(rings);
    return false;
  }
  if (departed.is_on_disk) origin_.ring_folder->remove_rings(rings->name);
  return true;
}

bool UserRings::tick() {
  const size_t kept = origin_.holds_rings ? departed_for_snapshots : 0;
  size_t excess = departed_.size() - std::min(departed_.size(), kept);
  for (auto set = departed_.begin(); excess > 0; --excess) {
    set = try_to_retire(*set) ? departed_.erase(set) : set + 1;
  }
  return departed_.size() > kept;
}

}  // namespace tracer::sessiond
