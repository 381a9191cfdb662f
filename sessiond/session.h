#pragma once

#include "sessiond/kernel/recording.h"
#include "sessiond/user_recording.h"

namespace tracer::sessiond {

class Session {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // If not 0, the session records only the applications that descend from `ancestor`, and in the
  // kernel only `command` and what it starts.
  Session(ConsumerProcess& consumer, TraceOrigin origin, pid_t ancestor, pid_t command);

  [[nodiscard]] const std::string& name() const { return origin_.session; }
  [[nodiscard]] uint32_t owner() const { return origin_.owner.uid; }
  // It serves a trigger, and no command on sessions sees it. Its name is none that a user can give.
  [[nodiscard]] bool is_trigger() const { return static_cast<bool>(origin_.tap); }
  [[nodiscard]] bool is_active() const { return active_; }
  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] pid_t ancestor() const { return ancestor_; }
  [[nodiscard]] const std::shared_ptr<Variables>& variables() const { return origin_.variables; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  // After each of these, applications need new plans. They let go of the state's lock while the
  // kernel works.
  void change(Lock& lock, Settings settings, Notes& notes);
  void start(Lock& lock, Notes& notes);
  void stop(Lock& lock);

  void extend_plan(const Application& application, Plan& plan);
  void describe(const Application& application);
  void forget(const Application& application);

  [[nodiscard]] std::vector<const TraceHandle*> traces() const;
  [[nodiscard]] SessionStatus status() const;

 private:
  void update(Lock& lock, bool active, Notes& notes);

  ConsumerProcess& consumer_;
  TraceOrigin origin_;
  pid_t ancestor_;
  pid_t command_;
  Settings settings_;
  bool active_ = false;
  bool has_started_ = false;
  std::unique_ptr<UserRecording> user_;
  std::unique_ptr<kernel::Recording> kernel_;
};

}  // namespace tracer::sessiond
