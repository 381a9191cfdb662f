#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "sessiond/session/rotation_scheduler.h"
#include "sessiond/session/session.h"

namespace tracer::sessiond {

// All that the daemon knows. `mutex` guards it, and is never held while waiting for an
// application, a client or a ring to drain.
class State {
 public:
  using Lock = std::unique_lock<std::mutex>;

  State();

  // Sends the application whatever the sessions now want of it.
  void serve(Application& application);

  // The same for all, and then waits a bounded time until they have obeyed. Returns those that
  // did not. One that is still behind from an earlier call is not waited for.
  std::vector<std::string> serve_all(Lock& lock, uint64_t patience_ns);

  // Has the applications that the session records run their state-dump callbacks, and waits a
  // bounded time for them.
  void dump_applications(Lock& lock, const Session& session);

  // Drops stalled connections, and gives up the rings of processes that have ended. It is due once
  // a second while `needs_ticks` is set.
  void tick();
  bool needs_ticks = false;

  // Handles the readiness of an application's socket.
  void attend(uint64_t application_number);
  void add_application(Fd socket);

  [[nodiscard]] size_t registered_applications() const;
  [[nodiscard]] size_t listed_sessions() const;  // those that serve no trigger

  // Calls `rotation_ended`, without the lock.
  void announce(Lock& lock, const Session& session, const command::Archive& chunk) const;

  std::mutex command_mutex;  // one command at a time; taken before `mutex`
  std::mutex mutex;
  std::condition_variable application_changed;
  Fd poller;  // an epoll; applications are in it under their numbers
  ConsumerProcess consumer;
  SchemaStore schemas;
  ApplicationMap applications;
  std::list<Session> sessions;
  std::map<uint32_t, std::string> current_session;  // by user

  // Hears of each archived chunk, also a session's last. It runs inside a command, without `mutex`,
  // so it must not run one. Set and reset it with `mutex` held.
  std::function<void(const std::string& session, uint32_t owner, const std::string& path)>
      rotation_ended;
  // Its thread touches nothing once the sessions are gone.
  RotationScheduler scheduler{*this};

  static constexpr uint64_t first_application_number = 100;

 private:
  void remove(Application& application);
  void flush(Application& application);
  void describe(const Application& application);

  uint64_t next_application_number_ = first_application_number;
  std::set<uint64_t> awaiting_room_;
  std::map<uint32_t, size_t> connections_;  // by user
};

}  // namespace tracer::sessiond
