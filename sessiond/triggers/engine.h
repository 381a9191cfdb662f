#pragma once

#include <list>
#include <thread>

#include "sessiond/triggers/event_watch.h"
#include "sessiond/triggers/session_access.h"

namespace tracer::sessiond::triggers {

// The daemon's triggers at work. One thread owns them: it reads the taps, counts and notifies, and
// never blocks. Each trigger's actions run on a worker of its own, so an action that waits for a
// disk delays no other trigger. Any other thread may call this.
class Engine {
 public:
  static constexpr size_t max_triggers = 128;

  explicit Engine(SessionRegistry& sessions);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // No worker may have a job left.
  ~Engine();

  // Throws if add() would.
  void check_room(const std::string& name, uint32_t owner);
  // Returns the name, which it makes up if the spec has none. `events` is null for other
  // conditions.
  std::string add(TriggerSpec spec, const Credentials& owner, std::shared_ptr<EventWatch> events);
  // These drop the actions on sessions that have not begun.
  void remove(uint32_t owner, const std::string& name);
  void clear();

  // Root, as `viewer`, sees everyone's.
  std::vector<TriggerStatus> statuses(uint32_t viewer);
  std::vector<std::string> names(uint32_t viewer);
  Listeners& listeners() { return listeners_; }

 private:
  struct Entry {
    const OwnedSessions sessions;
    const TriggerSpec spec;
    const std::shared_ptr<EventWatch> events;
    Trigger trigger;
    Worker actions{"tracer-actions"};
    bool is_acting = false;
    UsageWatch usage = {};  // the poller's
    uint64_t poll_at = 0;   // `never` during a poll
  };
  using Entries = std::vector<std::shared_ptr<Entry>>;

  Entries visible_to(uint32_t viewer);
  void withdraw(const std::shared_ptr<Entry>& entry);

  // These run on the engine's thread.
  void run();
  [[nodiscard]] std::vector<std::string> names_of(uint32_t owner) const;
  void require_room(const std::string& name, uint32_t owner) const;
  // Begins what is due, and says when to call again.
  uint64_t advance(const std::shared_ptr<Entry>& entry);
  void on_rotation(const command::Archive& chunk, uint32_t owner);

  SessionRegistry& sessions_;
  Listeners listeners_;
  EventLoop loop_;
  Worker poller_{"tracer-usage"};
  Entries entries_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace tracer::sessiond::triggers
