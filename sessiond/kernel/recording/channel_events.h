#pragma once

#include <set>

#include "sessiond/kernel/backend/backend.h"
#include "sessiond/kernel/rules/rule_filters.h"
#include "sessiond/output/trace_handle.h"

namespace tracer::sessiond::kernel {

// Keeps what is attached for one kernel channel in line with its rules.
class ChannelEvents {
 public:
  ChannelEvents(Backend& backend, const Btf& btf, TraceHandle& trace, const Channel& channel,
                const Variables& variables);

  [[nodiscard]] bool is_in_line(const Channel& channel) const;

  // A probe that cannot be placed throws. A tracepoint that cannot be recorded becomes a problem.
  void apply(const Catalog& catalog, Channel& channel, const Credentials& user);

  // Records the ids of the threads that are born in containers.
  void record_thread_ids(const Btf& btf);

  void set_active(bool active);
  [[nodiscard]] uint64_t skipped() const { return skipped_; }
  [[nodiscard]] const std::map<std::string, std::string>& problems() const { return problems_; }

 private:
  using Rules = std::vector<Rule*>;

  // An event that some rule selects. It is attached unless it can take none of their filters.
  struct Hooked {
    std::vector<Event> ways;  // the cheapest first; once attached, only that one
    Demand demand = {};
    std::unique_ptr<Attachment> attachment = {};
  };

  std::unique_ptr<Attachment> attach(const std::string& key, const Event& event,
                                     const EventFilter* filter);
  void update(const std::string& key, Hooked& hooked, const Rules& rules);
  void apply_probes(const Catalog& catalog, Channel& channel, const Credentials& user);
  void apply_tracepoints(const Catalog& catalog, Channel& channel);
  void apply_syscalls(const Catalog& catalog, Channel& channel);
  void declare(SyscallSelection& selection);
  const Schema* intern(const std::string& key, const Schema& schema);

  TraceHandle& trace_;
  uint32_t stream_class_;
  RuleFilters filters_;
  std::unique_ptr<BackendChannel> backend_;
  std::map<std::string, Schema> schemas_;  // an event that is enabled again keeps its id
  std::vector<RuleSpec> applied_;
  std::map<size_t, std::vector<Hooked>> probes_;  // by the number of the first rule that has it
  std::map<std::string, Hooked> tracepoints_;
  std::set<std::string> timed_calls_;
  std::unique_ptr<Attachment> thread_ids_;
  std::map<std::string, std::string> problems_;  // by tracepoint
  bool active_ = false;
  uint64_t skipped_ = 0;
};

}  // namespace tracer::sessiond::kernel
