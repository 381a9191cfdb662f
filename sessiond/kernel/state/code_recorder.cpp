#include "sessiond/kernel/state/code_recorder.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "sessiond/kernel/system/proc_task.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr size_t max_recent_bytes = mebibyte;

bool records_user_addresses(const Config& config) {
  const auto has_them = [](const Rule& rule) {
    return rule.spec.kind == RuleKind::sample || rule.spec.kind == RuleKind::userspace_probe ||
           rule.spec.kind == RuleKind::userspace_function;
  };
  if (records_own_event(config, "tracer:wait_stack")) return true;
  return std::ranges::any_of(config.channels, [&](const Channel& channel) {
    return std::ranges::any_of(channel.rules, has_them) ||
           std::ranges::count(channel.contexts, "callstack-user") != 0;
  });
}

}  // namespace

bool CodeRecorder::watch(const Config& config, const Follows& follows,
                         const MappingWatch::OnProcesses& on_processes, TraceHandle& trace,
                         Notes& notes) {
  if (origin_.tap || !records_user_addresses(config)) return false;
  // A command's watch stays, since a new one would not reach the children that it already has.
  if (watch_ && (command_ > 0 || trackers_ == config.trackers)) return false;
  trackers_ = config.trackers;

  MappingWatch::Deliver deliver = [this](auto events) { remember(events); };
  if (!origin_.holds_rings) {
    deliver = trace.state_writer(std::array{&CodeMapping::schema(), &AddressSpace::schema()});
  }
  // Unless it has to, it does not ask /proc, where a process may no longer be.
  MappingWatch::Wants wants = [](int32_t) { return true; };
  if (command_ < 0)
    wants = [follows](int32_t pid) { return follows({static_cast<uint64_t>(pid)}); };
  if (config.tracks_less(Domain::kernel))
    wants = [follows](int32_t pid) { return is_followed(pid, follows); };
  try {
    // The old watch ends after the new one has begun.
    watch_ = std::make_unique<MappingWatch>(std::max(command_, 0), origin_.owner, missed_, wants,
                                            deliver, on_processes);
  } catch (const Error& error) {
    notes.push_back(fmt::format("{}; some addresses will have no name", error.what()));
  }
  return true;
}

void CodeRecorder::remember(std::span<const StateEvent> events) {
  const std::lock_guard lock(mutex_);
  for (const StateEvent& event : events) recent_bytes_ += recent_.emplace_back(event).fields.size();
  for (; recent_bytes_ > max_recent_bytes; recent_.pop_front())
    recent_bytes_ -= recent_.front().fields.size();
}

std::vector<StateEvent> CodeRecorder::dump(const Config& config, const Follows& follows) {
  std::vector<StateEvent> events;
  if (!records_user_addresses(config)) return events;
  CodeMappingReader reader(origin_.owner);
  for (const int32_t pid : numbered_entries("/proc")) {
    if (!is_followed(pid, follows)) continue;
    for (const CodeMapping& mapping : reader.of_process(pid)) events.push_back(mapping.event());
  }
  const std::lock_guard lock(mutex_);
  events.insert(events.end(), recent_.begin(), recent_.end());
  return events;
}

std::optional<std::string> CodeRecorder::problem() const {
  if (missed_ == 0) return std::nullopt;
  return fmt::format("missed {} of code, so some addresses may lack a name or have a wrong one",
                     counted(missed_, "mapping"));
}

}  // namespace tracer::sessiond::kernel
