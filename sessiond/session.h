#pragma once

#include "sessiond/user_recording.h"

namespace tracer::sessiond {

class Session {
 public:
  // If `ancestor` is not 0, the session records only that process's descendants.
  Session(ConsumerProcess& consumer, TraceOrigin origin, pid_t ancestor);

  [[nodiscard]] const std::string& name() const { return origin_.session; }
  [[nodiscard]] uint32_t owner() const { return origin_.owner.uid; }
  [[nodiscard]] bool is_active() const { return active_; }
  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] pid_t ancestor() const { return ancestor_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  // After each of these, applications need new plans.
  void change(Settings settings);
  void start();
  void stop();

  void extend_plan(const Application& application, Plan& plan);
  void describe(const Application& application);
  void forget(const Application& application);

  [[nodiscard]] std::vector<const TraceHandle*> traces() const;
  [[nodiscard]] SessionStatus status() const;

 private:
  void update();

  ConsumerProcess& consumer_;
  TraceOrigin origin_;
  pid_t ancestor_;
  Settings settings_;
  bool active_ = false;
  bool has_started_ = false;
  std::unique_ptr<UserRecording> user_;
};

}  // namespace tracer::sessiond
