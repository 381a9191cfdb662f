#include "lib/analyses/history_analysis.h"

#include <fmt/core.h>

#include "lib/trackers/disks.h"
#include "lib/trackers/files.h"
#include "lib/trackers/interrupts.h"
#include "lib/trackers/wakeups.h"

namespace tracer::analyses {

void HistoryAnalysis::keep_paths() {
  model.keep_history();
  model.use<Wakeups, Interrupts, Disks, Files>();
}

void HistoryAnalysis::add_holders(Holders& holders, const Segment& wait) const {
  walk_holders(model, wait, [&](const Segment& held) {
    Holder& holder = holders[held.interval.thread];
    holder.time_ns += held.duration();
    holder.priority = held.interval.priority;
  });
}

HistoryAnalysis::PathSummary HistoryAnalysis::summarize(
    const Period& period, const std::function<void(const Segment&)>& visit) const {
  constexpr size_t max_shares = 1U << 20U;
  PathSummary path{period.end_ns - period.begin_ns, 0, {}, {}, {}};
  CachedMap<uint64_t, uint32_t> details;  // a number for each pair of call and source
  CachedMap<uint64_t, Share> shares;
  walk_path(model, period, [&](const Segment& segment) {
    Interval example = segment.interval;
    ++path.segments;
    path.times.of(example.state) += segment.duration();
    if (example.state == State::preempted) add_holders(path.preemptors, segment);
    // A thread that runs goes in and out of calls.
    if (example.state == State::running || example.state == State::preempted)
      example.call = example.source = 0;
    if (shares.size() >= max_shares) example = {0, 0, 0, no_thread, 0, 0, 0, 0, example.state};
    uint32_t& detail = details[pair_of(example.call, example.source)];
    if (detail == 0) detail = details.size();
    Share& share = shares[pair_of(
        example.thread, detail * state_names.size() + static_cast<uint32_t>(example.state))];
    if (share.count++ == 0) share.example = example;
    share.time_ns += segment.duration();
    if (visit) visit(segment);
  });
  for (const auto& [key, share] : shares) path.shares.push_back(share);
  std::ranges::stable_sort(path.shares, std::greater(), &Share::time_ns);
  return path;
}

Table HistoryAnalysis::tabulate(const Holders& holders, std::string_view key,
                                std::string_view title) const {
  Table table{key,
              title,
              {{"tid", "tid", Unit::id},
               {"comm", "name", Unit::text},
               {"priority", "priority", Unit::id},
               {"time_ns", "time", Unit::duration}}};
  for (const auto* entry : top_entries(holders, table, std::mem_fn(&Holder::time_ns))) {
    const auto& [thread, holder] = *entry;
    table.add({tid(thread), comm(thread), thread > idle_thread ? Cell(holder.priority) : Cell(),
               holder.time_ns});
  }
  return table;
}

Table HistoryAnalysis::tabulate(const PathSummary& path, std::string_view key,
                                std::string_view title) const {
  Table table{key,
              title,
              {{"tid", "tid", Unit::id},
               {"comm", "name", Unit::text},
               {"state", "state", Unit::text},
               {"time_ns", "time", Unit::duration},
               {"share", "share", Unit::share},
               {"count", "times", Unit::count},
               {"syscall", "in", Unit::text},
               {"source", "on", Unit::text}}};
  for (const auto& [example, time, count] : path.shares) {
    if (table.rows.size() == options.max_rows) break;
    table.add({tid(example.thread), comm(example.thread), name_of(example.state), time,
               share(time, path.duration_ns), count, text(example.call), text(example.source)});
  }
  table.omitted = path.shares.size() - table.rows.size();
  return table;
}

std::string HistoryAnalysis::main_holder(const Holders& holders) const {
  const auto longest = std::ranges::max_element(
      holders, {}, [](const Holders::value_type& entry) { return entry.second.time_ns; });
  if (longest == holders.end()) return "";
  const std::string time = format_time(longest->second.time_ns);
  if (longest->first == no_thread) return "ran nothing that was recorded for " + time;
  return longest->first == idle_thread ? "was idle for " + time
                                       : fmt::format("ran {} for {}", label(longest->first), time);
}

std::string HistoryAnalysis::main_cause(const PathSummary& path, ThreadId own) const {
  if (path.shares.empty()) return "";
  const auto& [example, time, count] = path.shares.front();
  std::string cause =
      fmt::format("{} ({}) {} {}", format_time(time), format_share(time, path.duration_ns),
                  example.thread == own
                      ? "was spent"
                      : fmt::format("went to waiting for {}, which was", label(example.thread)),
                  describe(example.state));
  if (example.call != 0) cause += " in " + model.strings[example.call];
  if (example.source != 0) cause += " on " + model.strings[example.source];
  if (example.state == State::preempted)
    cause += "; over all such waits on the path, the CPU " + main_holder(path.preemptors);
  return cause;
}

}  // namespace tracer::analyses
