#include <fmt/core.h>

#include <cstring>

#include "lib/analysis/kinds/analysis.h"

namespace tracer::analysis {
namespace {

std::string name_of_error(int64_t result) {
  // The kernel's own, for a call that a signal interrupts.
  static const std::map<int64_t, const char*> restarts{{512, "ERESTARTSYS"},
                                                       {513, "ERESTARTNOINTR"},
                                                       {514, "ERESTARTNOHAND"},
                                                       {516, "ERESTART_RESTARTBLOCK"}};
  if (restarts.contains(-result)) return restarts.at(-result);
  const char* name = strerrorname_np(static_cast<int>(-result));
  return name != nullptr ? name : fmt::format("error {}", -result);
}

class SyscallAnalysis final : public Analysis {
 public:
  using Analysis::Analysis;

  void on_call_exit(const Thread& thread, int64_t result) override {
    if (!counts(thread.id)) return;
    const Call& call = thread.call;
    const uint64_t duration = world.now_ns - call.begin_ns;
    Calls& calls = calls_.of(call.name);
    calls.durations.add(duration);
    if (is_error(result)) ++calls.errors[result];
    slowest_.offer(duration, [&] { return Case{thread.id, call, result}; });
  }

  void conclude(Result& result) override {
    Table table{"syscalls",
                "System calls, by total time",
                {{"name", "call", Unit::text},
                 {"count", "count", Unit::count},
                 {"errors", "errors", Unit::count},
                 {"total_ns", "total", Unit::duration}}};
    add_latency_columns(table);
    table.columns.insert(table.columns.end(), {{"min_ns", "", Unit::duration},
                                               {"commonest_error", "commonest error", Unit::text},
                                               {"error_counts", "", Unit::table},
                                               {"histogram", "Latencies", Unit::duration}});
    for (const auto* entry :
         leading(calls_, table, [](const Calls& calls) { return calls.durations.sum(); }))
      add_row(table, entry->first, entry->second);

    uint64_t count = 0;
    uint64_t total_ns = 0;
    for (const auto& [name, calls] : calls_) {
      count += calls.durations.count();
      total_ns += calls.durations.sum();
    }
    Table all{"",
              "Completed calls",
              {{"count", "count", Unit::count},
               {"kinds", "kinds", Unit::count},
               {"total_ns", "total", Unit::duration},
               {"mean_ns", "mean", Unit::duration}}};
    all.add({count, calls_.size(), total_ns, count == 0 ? Cell() : Cell(total_ns / count)});
    result.tables.push_back(std::move(all));
    result.tables.push_back(std::move(table));
    add_slowest(result);
  }

 private:
  struct Calls {
    Distribution durations;
    std::map<int64_t, uint64_t> errors;
  };
  struct Case {
    ThreadId thread;
    Call call;
    int64_t result;
  };

  void add_row(Table& table, Name name, const Calls& calls) const {
    Table errors{"error_counts", "", {{"error", "", Unit::text}, {"count", "", Unit::count}}};
    uint64_t failed = 0;
    uint64_t most = 0;
    Cell commonest;
    for (const auto& [code, count] : calls.errors) {
      errors.add({name_of_error(code), count});
      failed += count;
      if (count > most) commonest = name_of_error(code);
      most = std::max(most, count);
    }
    const Distribution& durations = calls.durations;
    add_latency_cells(table.add({text(name), durations.count(), failed, durations.sum()}),
                      durations);
    table.extend({durations.min(), commonest, std::move(errors), durations.histogram()});
  }

  void add_slowest(Result& result) {
    Table table{"slowest",
                "The slowest calls",
                {{"duration_ns", "took", Unit::duration},
                 {"start_ns", "from", Unit::time},
                 {"tid", "tid", Unit::id},
                 {"comm", "name", Unit::text},
                 {"name", "call", Unit::text},
                 {"result", "result", Unit::id},
                 {"error", "error", Unit::text},
                 {"file", "file", Unit::text},
                 {"arguments", "arguments", Unit::text}}};
    for (const auto& [duration, one] : slowest_.take()) {
      const Call& call = one.call;
      // Often a thread with nothing to do, so it does not lead a report.
      if (table.rows.empty()) {
        result.findings.push_back(
            {0, fmt::format("The slowest system call is {}{} in {}, which took {}.",
                            world.names[call.name],
                            call.file == 0 ? "" : " on " + world.names[call.file],
                            label(one.thread), format_time(duration))});
      }
      table.add({duration, call.begin_ns, tid(one.thread), comm(one.thread), text(call.name),
                 one.result, is_error(one.result) ? Cell(name_of_error(one.result)) : Cell(),
                 text(call.file), call.type->describe(call)});
    }
    result.tables.push_back(std::move(table));
  }

  Totals<Name, Calls> calls_;
  Worst<Case> slowest_{question.most_cases};
};

}  // namespace

std::unique_ptr<Analysis> make_syscall_analysis(const Study& study) {
  return std::make_unique<SyscallAnalysis>(study);
}

}  // namespace tracer::analysis
