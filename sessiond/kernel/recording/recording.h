#pragma once

#include "sessiond/kernel/recording/channel_events.h"
#include "sessiond/kernel/state/code_recorder.h"

namespace tracer::sessiond::kernel {

// The kernel side of a session. Attaching can take seconds, so this is used by the running command
// alone, without the state's lock.
class Recording {
 public:
  // If `command` is not 0, only that process is followed, from its next exec, and its descendants.
  Recording(ConsumerProcess& consumer, const TraceOrigin& origin, pid_t command);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Refuses new rules that can never work, and notes those that match nothing. Then, if the
  // session runs, brings what is attached in line.
  void update(Settings& settings, bool active, Notes& notes);

  // Writes the state dump. Only once there is a trace.
  void dump(const Settings& settings);

  [[nodiscard]] const TraceHandle* trace() const { return trace_.get(); }
  [[nodiscard]] std::string backend_name() const { return backend_ ? backend_->name() : ""; }
  [[nodiscard]] uint64_t skipped(uint32_t stream_class) const;
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  const Catalog& catalog();
  void drop_catalog();
  void choose(const Settings& settings, Notes& notes);
  void check_new_rules(Settings& settings, Notes& notes);
  void attach(Settings& settings);
  [[nodiscard]] Follows followed_by(const Settings& settings) const;

  ConsumerProcess& consumer_;
  const TraceOrigin& origin_;
  pid_t command_;
  bool active_ = false;
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<TraceHandle> trace_;
  std::map<uint32_t, ChannelEvents> channels_;  // by stream class
  CodeRecorder code_{origin_, command_};        // last, since its thread uses the others
};

}  // namespace tracer::sessiond::kernel
