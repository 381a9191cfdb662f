#pragma once

#include <deque>
#include <mutex>

#include "sessiond/kernel/state/mapping_watch.h"
#include "sessiond/kernel/state/state_dump.h"
#include "sessiond/output/trace_handle.h"

namespace tracer::sessiond::kernel {

// Tells a kernel trace where processes have their code, if its events hold addresses in programs.
class CodeRecorder {
 public:
  // `origin` must outlive it. If `command` is not 0, only that process and its descendants count.
  CodeRecorder(const TraceOrigin& origin, pid_t command) : origin_(origin), command_(command) {}

  // For a running session. Returns whether there are processes whose code the trace may lack.
  bool watch(const Config& config, const Follows& follows,
             const MappingWatch::OnProcesses& on_processes, TraceHandle& trace, Notes& notes);
  void add_cpu(uint32_t cpu) {
    if (watch_) watch_->add_cpu(cpu);
  }
  void stop() { watch_.reset(); }

  // Its part of a state dump.
  [[nodiscard]] std::vector<StateEvent> dump(const Config& config, const Follows& follows);
  [[nodiscard]] std::optional<std::string> problem() const;

 private:
  void remember(std::span<const StateEvent> events);

  const TraceOrigin& origin_;
  pid_t command_;
  std::map<std::pair<Domain, std::string>, Tracker> trackers_;  // that the watch goes by
  std::atomic<uint64_t> missed_ = 0;
  std::mutex mutex_;               // guards the next two
  std::deque<StateEvent> recent_;  // for snapshots, whose state each dump replaces
  size_t recent_bytes_ = 0;
  std::unique_ptr<MappingWatch> watch_;
};

}  // namespace tracer::sessiond::kernel
