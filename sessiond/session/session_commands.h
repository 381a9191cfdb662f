#pragma once

#include <algorithm>

#include "sessiond/session/state.h"

namespace tracer::sessiond {

// Carries out one client's commands on sessions. The caller lets one command run at a time, so a
// session stays while the state's lock is let go.
class SessionCommands {
 public:
  SessionCommands(State& state, Credentials user, pid_t pid);

  SessionStatus create(const command::Create& request);
  command::Done start(const std::string& name);
  SessionStatus stop(const std::string& name);
  SessionStatus destroy(const std::string& name);
  command::Done set_current(const std::string& name);
  SessionStatus status(const std::string& name);
  command::Archive snapshot(const command::Snapshot& request);
  command::Done set_snapshot_output(const command::SetSnapshotOutput& request);
  command::Archive rotate(const std::string& session);
  command::Done schedule_rotation(const command::ScheduleRotation& request);
  command::Done clear(const std::string& name);
  command::Done set_variables(const command::SetVariables& request);
  SessionStatus flush(const std::string& name);
  command::Sessions list();
  command::Applications list_applications();
  static command::KernelEvents list_kernel_events(const command::ListKernelEvents& request);

  template <typename Request>
  command::Done change(const Request& request) {
    State::Lock lock(state_.mutex);
    Session& session = find(request.session);
    command::Done done{session.name(), {}};
    Settings settings = session.settings();
    settings.apply(request, done.notes);
    if constexpr (std::is_same_v<Request, command::EnableRules>) {
      check_against_known_events(request.rules, state_.applications, done.notes);
    }
    session.change(lock, std::move(settings), done.notes);
    if (session.is_active() || !session.variables()->writers().empty()) put_in_force(lock, done);
    if constexpr (std::is_same_v<Request, command::EnableRules>) {
      if (std::ranges::count(request.rules, Domain::user, &RuleSpec::domain) != 0)
        state_.dump_applications(lock, session);
    }
    return done;
  }

  // Destroys the sessions that last only as long as this client's connection.
  void destroy_tied();

 private:
  Session& find(const std::string& name);
  [[nodiscard]] bool may_see(const Session& session) const;
  [[nodiscard]] bool is_taken(const std::string& name) const;
  void put_in_force(State::Lock& lock, command::Done& done);
  SessionStatus stop(State::Lock& lock, Session& session);
  static SessionStatus flush(State::Lock& lock, const Session& session);

  State& state_;
  Credentials user_;
  pid_t pid_;
};

}  // namespace tracer::sessiond
