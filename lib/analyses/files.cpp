#include <fmt/core.h>

#include "lib/analyses/kind.h"
#include "lib/base/text.h"
#include "lib/trackers/files.h"

namespace tracer::analyses {
namespace {

class FileAnalysis final : public Analysis {
 public:
  explicit FileAnalysis(Context& shared) : Analysis(shared) {
    listen<&Files::opened, &FileAnalysis::on_open>();
    listen<&Files::closed, &FileAnalysis::on_close>();
    listen<&Files::transferred, &FileAnalysis::on_transfer>();
    listen<&Files::synced, &FileAnalysis::on_sync>();
    listen<&Files::unseen, &FileAnalysis::on_unseen>();
  }

  void on_open(const Thread& thread, const OpenFile& file) {
    if (!counts(thread.id)) return;
    for (Use* use : uses_of(thread.id, file.name)) ++use->opens;
  }

  void on_close(const OpenFile& file) {
    const uint64_t held = clipped(file.opened_ns);
    if (held == 0 || !wants(file.opener)) return;
    holds_.add(held);
    for (Use* use : uses_of(file.opener, file.name)) {
      use->held_ns += held;
      use->longest_hold_ns = std::max(use->longest_hold_ns, held);
    }
  }

  void on_transfer(const Thread& thread, const Transfer& transfer) {
    if (!counts(thread.id)) return;
    const uint64_t duration = transfer.is_async ? 0 : model.now_ns - thread.call.begin_ns;
    (transfer.is_write ? write_sizes_ : read_sizes_).add(transfer.bytes);
    if (!transfer.is_async) latencies_.add(duration);
    for (Use* use : uses_of(thread.id, transfer.file)) {
      (transfer.is_write ? use->writes : use->reads).add(transfer.bytes);
      use->busy_ns += duration;
      ++use->orders[static_cast<size_t>(transfer.order)];
    }
  }

  void on_sync(const Thread& thread, StringId file, uint64_t duration) {
    if (!counts(thread.id)) return;
    for (Use* use : uses_of(thread.id, file)) {
      ++use->syncs;
      use->sync_ns += duration;
      use->busy_ns += duration;
    }
  }

  void on_unseen(const Thread& thread, uint64_t requests) {
    if (counts(thread.id)) unseen_requests_ += requests;
  }

  void finish(Result& result) override {
    add_flushes(result);
    if (unseen_requests_ != 0) {
      result.findings.push_back(
          {0, fmt::format("The trace does not have the files and sizes of {} through libaio or "
                          "io_uring, so the figures here leave those out.",
                          counted(unseen_requests_, "request"))});
      result.notes.emplace_back(
          "--profile files records asynchronous requests; of a libaio batch it sees up to 16 that "
          "are like the first, and none with a vector");
    }
    Table files{
        "files",
        "Files, by bytes moved",
        {{"file", "file", Unit::text}, {"pid", "pid", Unit::id}, {"comm", "name", Unit::text}}};
    add_columns(files);
    for (const auto* entry : top_entries(files_, files, std::mem_fn(&Use::weight))) {
      const auto& [key, use] = *entry;
      add_cells(files.add({text(low_of(key)), pid(high_of(key)), process_comm(high_of(key))}), use);
    }
    const auto busiest = std::ranges::max_element(files_, {}, [](const auto& entry) {
      return entry.second.reads.sum() + entry.second.writes.sum();
    });
    if (busiest != files_.end())
      result.findings.push_back(describe_busiest(busiest->first, busiest->second));
    Table processes{
        "processes", "Processes", {{"pid", "pid", Unit::id}, {"comm", "name", Unit::text}}};
    add_columns(processes);
    for (const auto* entry : top_entries(processes_, processes, std::mem_fn(&Use::weight)))
      add_cells(processes.add({pid(entry->first), process_comm(entry->first)}), entry->second);
    result.tables.push_back(std::move(files));
    result.tables.push_back(std::move(processes));
    files_.note_limit(result, "files");

    Distribution by_file;
    for (const auto& [key, use] : files_) by_file.add(use.reads.sum() + use.writes.sum());
    add_tails(result, {"size_tails", "How heavy the tails of sizes are", {}}, Unit::bytes,
              {{"reads", &read_sizes_}, {"writes", &write_sizes_}, {"bytes by file", &by_file}});
    add_tails(result, {"time_tails", "How heavy the tails of times are", {}}, Unit::duration,
              {{"reads and writes", &latencies_}, {"holding times", &holds_}});
  }

 private:
  struct Use {
    [[nodiscard]] uint64_t weight() const {
      return reads.sum() + writes.sum() + opens + sync_ns / 1000;
    }
    [[nodiscard]] uint64_t in(Transfer::Order order) const {
      return orders[static_cast<size_t>(order)];
    }

    uint64_t opens = 0;
    uint64_t held_ns = 0;
    uint64_t longest_hold_ns = 0;
    uint64_t busy_ns = 0;
    uint64_t syncs = 0;
    uint64_t sync_ns = 0;
    std::array<uint64_t, 3> orders{};
    Distribution reads;
    Distribution writes;
  };

  std::array<Use*, 2> uses_of(ThreadId thread, StringId file) {
    const ThreadId process = model.process_of(thread);
    return {&processes_.of(process), &files_.of(pair_of(process, file))};
  }

  static void add_columns(Table& table) {
    table.columns.insert(table.columns.end(), {{"opens", "opens", Unit::count},
                                               {"held_ns", "held", Unit::duration},
                                               {"held_max_ns", "", Unit::duration},
                                               {"busy_ns", "in calls", Unit::duration},
                                               {"sequential", "sequential", Unit::count},
                                               {"random", "random", Unit::count},
                                               {"syncs", "", Unit::count},
                                               {"sync_ns", "flushing", Unit::duration}});
    for (const auto& [key, count, bytes] :
         {std::array<std::string_view, 3>{"read", "reads", "read"},
          {"write", "writes", "written"}}) {
      table.columns.insert(table.columns.end(),
                           {{std::string(count), count, Unit::count},
                            {fmt::format("{}_bytes", key), bytes, Unit::bytes},
                            {fmt::format("{}_p50_bytes", key), "p50", Unit::bytes},
                            {fmt::format("{}_p99_bytes", key), "p99", Unit::bytes},
                            {fmt::format("{}_max_bytes", key), "", Unit::bytes}});
    }
  }

  static void add_cells(Table& table, const Use& use) {
    table.extend({use.opens, use.held_ns, use.longest_hold_ns, use.busy_ns,
                  use.in(Transfer::Order::sequential), use.in(Transfer::Order::random), use.syncs,
                  use.sync_ns});
    for (const Distribution* sizes : {&use.reads, &use.writes}) {
      table.extend({sizes->count(), sizes->sum()});
      for (const double rank : {0.5, 0.99, 1.0})
        table.extend({sizes->count() == 0 ? Cell() : Cell(sizes->percentile(rank))});
    }
  }

  // It is worth a finding if it took longer than all reads and writes together.
  void add_flushes(Result& result) const {
    const auto worst = std::ranges::max_element(
        files_, {}, [](const auto& entry) { return entry.second.sync_ns; });
    if (worst == files_.end() || worst->second.sync_ns <= latencies_.sum()) return;
    const auto& [key, use] = *worst;
    result.findings.push_back(
        {use.sync_ns, fmt::format("{} spent {} flushing {}, in {} of fsync or the like.",
                                  process_label(high_of(key)), format_time(use.sync_ns),
                                  model.strings[low_of(key)], counted(use.syncs, "call"))});
  }

  [[nodiscard]] Finding describe_busiest(uint64_t key, const Use& use) const {
    const uint64_t random = use.in(Transfer::Order::random);
    return {0, fmt::format("{} moved the most bytes through {}: {} in {} and {}{}.",
                           process_label(high_of(key)), model.strings[low_of(key)],
                           format_size(use.reads.sum() + use.writes.sum()),
                           counted(use.reads.count(), "read"), counted(use.writes.count(), "write"),
                           random == 0 ? "" : fmt::format(", {} of them out of sequence", random))};
  }

  static void add_tails(
      Result& result, Table table, Unit unit,
      std::initializer_list<std::pair<std::string_view, const Distribution*>> measures) {
    const char* suffix = unit == Unit::bytes ? "bytes" : "ns";
    table.columns = {{"of", "of", Unit::text}, {"count", "count", Unit::count}};
    for (const std::string_view figure : {"p50", "p90", "p99", "max"})
      table.columns.push_back({fmt::format("{}_{}", figure, suffix), figure, unit});
    table.columns.insert(table.columns.end(), {{"top_1_share", "in the top 1%", Unit::share},
                                               {"top_10_share", "in the top 10%", Unit::share},
                                               {"histogram", "Histogram", unit}});
    for (const auto& [name, values] : measures) {
      if (values->count() == 0) continue;
      table.add({name, values->count(), values->percentile(0.5), values->percentile(0.9),
                 values->percentile(0.99), values->max(), values->weight_of_top(0.01),
                 values->weight_of_top(0.1), values->histogram()});
    }
    result.tables.push_back(std::move(table));
  }

  Totals<ThreadId, Use> processes_;
  Totals<uint64_t, Use> files_;  // by process and file
  Distribution read_sizes_;
  Distribution write_sizes_;
  Distribution latencies_;
  Distribution holds_;
  uint64_t unseen_requests_ = 0;
};

bool has_call(const Coverage& coverage, Effect effect) {
  return coverage.has_all<CallExit>() && coverage.has([effect](const ctf::EventType& type) {
    return effect_of(call_entered_by(type.name).value_or("")) == effect;
  });
}

const Requirement transfers{.syscalls = calls_on_files(),
                            .label = "system calls such as read and write",
                            .is_met = [](const Coverage& coverage) {
                              return has_call(coverage, Effect::read) ||
                                     has_call(coverage, Effect::write);
                            }};
const Requirement opens{.syscalls = "open,openat,close",
                        .label = "the system calls open, openat, close",
                        .is_met =
                            [](const Coverage& coverage) {
                              return has_call(coverage, Effect::open) &&
                                     has_call(coverage, Effect::close);
                            },
                        .without = "files go by their descriptors, or by earlier names of those"};

const Requirement asynchronous{.tracepoints = "tracer:async_io"};

const Registration files_kind(
    {.name = "files",
     .order = 80,
     .summary = "opens, holding time, sizes and order of reads and writes, by file",
     .make = make<FileAnalysis>,
     .required = {&transfers, &needs::threads},
     .optional = {&needs::lives, &opens, &asynchronous}});

}  // namespace
}  // namespace tracer::analyses
