#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "sessiond/triggers/event_watch.h"
#include "sessiond/triggers/session_access.h"

namespace tracer::sessiond::triggers {

// The daemon's triggers at work, on two threads that sleep while there is nothing to do. The
// watcher reads the taps and notifies, and takes none of the state's locks. The executor acts on
// sessions and polls their buffers, as a command among the others.
//
// Only the running command may call add, remove, clear and statuses. The engine's lock is taken
// after the state's.
class Engine {
 public:
  explicit Engine(State& state);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // `events` is null for other conditions.
  void add(const TriggerSpec& spec, const Credentials& owner, std::unique_ptr<EventWatch> events);
  // These drop the actions on sessions that have not begun.
  void remove(uint32_t owner, const std::string& name);
  void clear();

  // Root, as `viewer`, sees everyone's.
  std::vector<TriggerStatus> statuses(uint32_t viewer);
  [[nodiscard]] std::vector<std::string> names(const std::function<bool(uint32_t)>& by_owner) const;

  Listeners& listeners() { return listeners_; }

 private:
  struct Entry {
    Credentials owner;
    Trigger trigger;
    std::unique_ptr<EventWatch> events;
    UsageWatch usage = {};
  };
  using Lock = std::unique_lock<std::mutex>;

  void watch();
  void execute_actions();
  void execute_next();
  void poll_buffers();
  [[nodiscard]] uint64_t next_work() const;
  void on_rotation(const std::string& session, uint32_t owner, const std::string& path);
  void catch_up(Entry& entry);
  void withdraw(std::list<Entry>::iterator entry);
  void wake_watcher() const;

  // With the lock held.
  void receive(Entry& entry);
  void fire(Entry& entry, const Matches& matches);
  void fire_once(Entry& entry, const Match& match);

  State& state_;
  Listeners listeners_;
  Fd poller_;  // an epoll of the taps and the bell
  Fd bell_;
  mutable std::mutex mutex_;
  std::condition_variable work_changed_;
  std::list<Entry> entries_;  // changes only under the command lock as well
  uint64_t poll_at_ = 0;
  bool ending_ = false;
  std::thread watcher_;
  std::thread executor_;
};

}  // namespace tracer::sessiond::triggers
