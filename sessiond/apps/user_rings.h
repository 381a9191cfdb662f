#pragma once

#include <deque>

#include "sessiond/apps/application.h"
#include "sessiond/output/trace_handle.h"

namespace tracer::sessiond {

// The rings of a session's application channels: a set for each user, or for each process.
class UserRings {
 public:
  explicit UserRings(std::shared_ptr<TraceLink> trace)
      : trace_(std::move(trace)), origin_(trace_->origin()) {}

  // The rings of the session's owner, which are made ahead so that no starting program waits. This
  // blocks, and is for the session's worker. Null if the channel has rings for each process.
  static std::shared_ptr<RingSet> prepare(const TraceOrigin& origin, const Channel& channel,
                                          Rollback& rollback);
  // Fixes the channel's contexts.
  void begin(const Channel& channel, uint32_t contexts, const std::shared_ptr<RingSet>& prepared);
  void set_active(uint32_t stream_class, bool active);

  // Nothing if the plan is premature. Marks the plan.
  std::optional<Plan::Rings> rings_for(const Channel& channel, const Application& application,
                                       Plan& plan);
  void forget(const Application& application);
  // Once a second. Returns whether rings are still waiting to be given up.
  bool tick();

 private:
  struct Set {
    Future<std::shared_ptr<RingSet>> rings;
    application::Attach attach;
    uint32_t stream_class = 0;
    bool is_on_disk = false;
    pid_t pid = 0;
    int ticks_since_exit = 0;
    Fd process = {};  // a pidfd, once the connection has ended
    Future<bool> retired = {};
  };
  struct Key {
    bool is_of_process;
    uint64_t owner;  // a user, or an application's number
    uint32_t stream_class;
    bool is_on_disk;
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 blames the 0 that the compiler writes
    auto operator<=>(const Key&) const = default;
  };
  struct Options {
    uint32_t contexts = 0;
    bool active = false;
  };

  Set& find_or_make(const Key& key, const Channel& channel, const std::string& name,
                    const std::shared_ptr<RingSet>& prepared = nullptr);
  [[nodiscard]] bool may_be_written(const Set& departed) const;
  bool try_to_retire(Set& departed);

  const std::shared_ptr<TraceLink> trace_;
  const TraceOrigin& origin_;
  std::map<uint32_t, Options> channels_;  // by stream class
  std::map<Key, Set> sets_;
  std::deque<Set> departed_;  // the oldest first
};

}  // namespace tracer::sessiond
