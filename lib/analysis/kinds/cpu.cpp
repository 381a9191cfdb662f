#include <fmt/core.h>

#include <deque>

#include "lib/analysis/kinds/stacks.h"

namespace tracer::analysis {
namespace {

class CpuAnalysis final : public Analysis {
 public:
  using Analysis::Analysis;

  void on_interval(const Thread& thread) override {
    if (thread.state != State::running) return;
    const uint64_t time = clipped(thread.since_ns);
    cpu(thread.cpu).busy_ns += time;
    if (time == 0 || !wants(thread.id)) return;
    Use& use = use_of(thread.id);
    use.cpu_ns += time;
    ++use.slices;
    slices_.add(time);
  }

  void on_idle(int16_t number, uint64_t begin_ns) override {
    cpu(number).idle_ns += clipped(begin_ns);
  }

  void on_interrupt(const Interrupt& interrupt) override {
    if (!is_in_window()) return;
    CpuUse& use = cpu(interrupt.cpu);
    (interrupt.is_soft ? use.softirq_ns : use.irq_ns) += interrupt.own_ns;
    interrupts_.of(pair_of(interrupt.is_soft, interrupt.name)).add(interrupt.own_ns);
    if (interrupt.interrupted != nullptr && wants(interrupt.interrupted->id))
      use_of(interrupt.interrupted->id).interrupted_ns += interrupt.own_ns;
  }

  void on_sample(const Thread& thread, const ctf::Record& record, const ctf::Contents& contents,
                 const Fields& fields) override {
    if (counts(thread.id)) stacks_.add(thread, record, contents, fields);
  }

  void conclude(Result& result) override {
    add_threads(result);
    add_processes(result);
    add_cpus(result);
    add_interrupts(result);
    stacks_.conclude(result);
  }

 private:
  struct Use {
    uint64_t cpu_ns = 0;
    uint64_t interrupted_ns = 0;
    uint64_t slices = 0;
  };
  struct CpuUse {
    uint64_t busy_ns = 0;
    uint64_t idle_ns = 0;
    uint64_t irq_ns = 0;
    uint64_t softirq_ns = 0;
  };

  CpuUse& cpu(int16_t number) {
    if (static_cast<size_t>(number) >= cpus_.size()) cpus_.resize(number + 1);
    return cpus_[number];
  }
  Use& use_of(ThreadId thread) {
    if (thread >= threads_.size()) threads_.resize(thread + 1);
    return threads_[thread];
  }
  [[nodiscard]] uint64_t duration() const { return study.window_end() - study.window_begin(); }

  void add_threads(Result& result) {
    Table table{"threads",
                "Threads",
                {{"tid", "tid", Unit::id},
                 {"pid", "pid", Unit::id},
                 {"comm", "name", Unit::text},
                 {"cpu_ns", "on a CPU", Unit::duration},
                 {"share", "of one CPU", Unit::share},
                 {"interrupted_ns", "in interrupts", Unit::duration},
                 {"slices", "slices", Unit::count}}};
    Worst<ThreadId> busiest(question.most_rows);
    for (ThreadId thread = 0; thread < threads_.size(); ++thread) {
      if (threads_[thread].cpu_ns == 0) continue;
      busiest.offer(threads_[thread].cpu_ns, [&] { return thread; });
      ++table.omitted;
    }
    for (const auto& [time, thread] : busiest.take()) {
      if (table.rows.empty()) {
        result.findings.push_back(
            {time, fmt::format("{} used the most CPU time: {}, which is {} of one CPU.",
                               label(thread), format_time(time), format_share(time, duration()))});
      }
      table.add({tid(thread), pid(thread), comm(thread), time, share(time, duration()),
                 threads_[thread].interrupted_ns, threads_[thread].slices});
      --table.omitted;
    }
    result.tables.push_back(std::move(table));
    Table slices{
        "", "Slices, from getting a CPU to leaving it", {{"slices", "count", Unit::count}}};
    add_latency_columns(slices, "slice_");
    slices.columns.push_back({"slice_histogram", "Lengths", Unit::duration});
    add_latency_cells(slices.add({slices_.count()}), slices_);
    result.tables.push_back(std::move(slices.extend({slices_.histogram()})));
  }

  void add_processes(Result& result) {
    std::unordered_map<ThreadId, std::pair<uint64_t, uint32_t>> processes;
    for (ThreadId thread = 0; thread < threads_.size(); ++thread) {
      if (threads_[thread].cpu_ns == 0) continue;
      auto& [time, count] = processes[world.process_of(thread)];
      time += threads_[thread].cpu_ns;
      ++count;
    }
    Table table{"processes",
                "Processes",
                {{"pid", "pid", Unit::id},
                 {"comm", "name", Unit::text},
                 {"cpu_ns", "on a CPU", Unit::duration},
                 {"share", "of one CPU", Unit::share},
                 {"threads", "threads", Unit::count}}};
    for (const auto* entry : leading(processes, table, [](const auto& use) { return use.first; })) {
      const auto [time, count] = entry->second;
      table.add({pid(entry->first), comm(entry->first), time, share(time, duration()), count});
    }
    result.tables.insert(result.tables.end() - 1, std::move(table));
  }

  void add_cpus(Result& result) {
    Table table{"cpus",
                "CPUs",
                {{"cpu", "CPU", Unit::id},
                 {"busy_ns", "busy", Unit::duration},
                 {"share", "share", Unit::share},
                 {"idle_ns", "idle", Unit::duration},
                 {"unknown_ns", "unknown", Unit::duration},
                 {"irq_ns", "IRQs", Unit::duration},
                 {"softirq_ns", "softirqs", Unit::duration}}};
    for (const Scheduler::Cpu& seen : study.model.scheduler().cpus()) {
      if (!seen.has_events) continue;
      const CpuUse& use = cpu(seen.number);
      table.add({seen.number, use.busy_ns, share(use.busy_ns, duration()), use.idle_ns,
                 duration() - std::min(duration(), use.busy_ns + use.idle_ns), use.irq_ns,
                 use.softirq_ns});
      const uint64_t interrupted = use.irq_ns + use.softirq_ns;
      if (interrupted > duration() / 10) {
        result.findings.push_back(
            {interrupted, fmt::format("CPU {} spent {} of its time in interrupts.", seen.number,
                                      format_share(interrupted, duration()))});
      }
    }
    result.tables.push_back(std::move(table));
  }

  void add_interrupts(Result& result) const {
    Table table{"interrupts",
                "Interrupts",
                {{"kind", "kind", Unit::text},
                 {"name", "name", Unit::text},
                 {"count", "count", Unit::count},
                 {"total_ns", "total", Unit::duration}}};
    add_latency_columns(table);
    for (const auto* entry : leading(interrupts_, table, std::mem_fn(&Distribution::sum))) {
      const auto& [key, times] = *entry;
      add_latency_cells(table.add({std::string_view(high_of(key) != 0 ? "softirq" : "irq"),
                                   text(low_of(key)), times.count(), times.sum()}),
                        times);
    }
    result.tables.push_back(std::move(table));
  }

  std::deque<Use> threads_;  // by ThreadId
  std::vector<CpuUse> cpus_;
  Distribution slices_;
  Totals<uint64_t, Distribution> interrupts_;
  Stacks stacks_{study};
};

}  // namespace

std::unique_ptr<Analysis> make_cpu_analysis(const Study& study) {
  return std::make_unique<CpuAnalysis>(study);
}

}  // namespace tracer::analysis
