#pragma once

#include <deque>
#include <map>

#include "sessiond/apps/application.h"
#include "sessiond/output/trace_handle.h"

namespace tracer::sessiond {

// The rings of a session's application channels: a set for each user, or for each process.
class UserRings {
 public:
  UserRings(TraceHandle& trace, const TraceOrigin& origin) : trace_(trace), origin_(origin) {}

  // Fixes the channel's contexts, and makes the owner's rings, so that no starting program waits.
  void begin(const Channel& channel, uint32_t contexts);
  const Plan::Rings& rings_for(const Channel& channel, const Application& application);

  void forget(const Application& application);
  // Once a second. Returns whether rings are still waiting to be given up.
  bool tick();

 private:
  struct Set {
    Plan::Rings rings;
    std::string name;
    uint64_t number = 0;  // by which the consumer knows it
    int ticks_since_exit = 0;
    pid_t pid = 0;
    Fd process = {};  // a pidfd, once the connection has ended
  };
  using ByOwner = std::map<std::pair<uint64_t, uint32_t>, Set>;  // and then by stream class

  [[nodiscard]] bool may_be_written(const Set& departed) const;
  Set& find_or_make(ByOwner& sets, uint64_t owner, const Channel& channel,
                    const std::string& suffix);

  TraceHandle& trace_;
  const TraceOrigin& origin_;
  std::map<uint32_t, uint32_t> contexts_;  // by stream class
  ByOwner of_users_;
  ByOwner of_applications_;
  std::deque<Set> departed_;  // the oldest first
};

}  // namespace tracer::sessiond
