#include <fmt/core.h>

#include "lib/analysis/kinds/history_analysis.h"
#include "lib/analysis/kinds/job_finder.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

class JobAnalysis final : public HistoryAnalysis {
 public:
  explicit JobAnalysis(const Study& shared) : HistoryAnalysis(shared) {
    for (const std::string& event : {question.job_start, question.job_end}) {
      if (!event.empty()) shared.model.watch(event);
    }
  }

  // One event may end a job and start the next.
  void on_watched(const Thread& thread, const std::string& event) override {
    if (event == question.job_end) end_job(thread);
    if (event != question.job_start) return;
    if (const auto abandoned = open_.find(thread.id); abandoned != open_.end()) {
      ++unfinished_;
      by_age_.erase({abandoned->second, thread.id});
    }
    by_age_.emplace(open_[thread.id] = world.now_ns, thread.id);
  }

  void on_span(const Span& span, const StateTimes& /*times*/) override {
    if (!question.span.empty() && counts(span.thread) &&
        glob_matches(question.span, world.names[span.name]))
      add_job({span.thread, span.interval, span.begin_ns, span.end_ns});
  }

  void on_interval(const Thread& thread) override {
    if (thread.is_blocked && thread.state != State::preempted && is_suggested() &&
        counts(thread.id))
      finder_.add_release(thread, world.now_ns);
  }
  void on_thread_end(const Thread& thread) override { finder_.forget_if_irregular(thread); }

  void conclude(Result& result) override {
    const std::string definition =
        is_suggested()          ? suggest_jobs()
        : question.span.empty() ? fmt::format("from {} to {}", question.job_start, question.job_end)
                                : "the span " + question.span;
    if (jobs_.size() == 0) fail("no job runs {} in this part of the trace", definition);
    std::optional<uint64_t> deadline = question.deadline_ns;
    if (!deadline && periods_.count() != 0) deadline = periods_.percentile(0.5);

    const uint64_t median = durations_.percentile(0.5);
    const uint64_t upper = durations_.percentile(0.75);
    const uint64_t usual = std::max(2 * median, upper + 3 * (upper - durations_.percentile(0.25)));
    uint64_t misses = 0;
    // A loop that is late does not sleep, so its next jobs seem to be part of the late one.
    const uint64_t period = periods_.percentile(0.5);
    uint64_t overrun_periods = 0;
    uint64_t outlier_count = 0;
    Worst<Stretch> outliers(question.most_cases);
    Worst<Stretch> typical(1);
    for (uint32_t index = 0; index < jobs_.size(); ++index) {
      const Stretch job = jobs_[index];
      const uint64_t duration = job.end_ns - job.begin_ns;
      const bool is_late = duration > deadline.value_or(UINT64_MAX);
      misses += is_late ? 1 : 0;
      overrun_periods += period == 0 ? 0 : duration / period;
      typical.offer(~(std::max(duration, median) - std::min(duration, median)),
                    [&] { return job; });
      if (!is_late && duration <= usual) continue;
      ++outlier_count;
      outliers.offer(duration, [&] { return job; });
    }

    Table all{"",
              "Jobs",
              {{"definition", "defined as", Unit::text},
               {"count", "count", Unit::count},
               {"period_ns", "period", Unit::duration},
               {"deadline_ns", "deadline", Unit::duration},
               {"deadline_misses", "missed", Unit::count},
               {"overrun_periods", "periods overrun", Unit::count},
               {"outlier_count", "outliers", Unit::count}}};
    add_latency_columns(all);
    all.columns.push_back({"histogram", "Durations", Unit::duration});
    all.add({definition, durations_.count(),
             periods_.count() == 0 ? Cell() : Cell(periods_.percentile(0.5)),
             deadline ? Cell(*deadline) : Cell(), deadline ? Cell(misses) : Cell(),
             period == 0 ? Cell() : Cell(overrun_periods), outlier_count});
    add_latency_cells(all, durations_);
    result.tables.push_back(std::move(all.extend({durations_.histogram()})));

    std::string text = fmt::format("Of {}, {}, ", counted(durations_.count(), "job"), definition);
    text += deadline
                ? fmt::format("{} {} of {}", misses,
                              has_true_deadline_ ? "missed the deadline" : "outlasted the period",
                              format_time(*deadline))
                : fmt::format("{} took far longer than most", outlier_count);
    result.findings.push_back({misses != 0 && has_true_deadline_ ? durations_.max() : 0,
                               fmt::format("{}. The median is {} and the longest {}.", text,
                                           format_time(median), format_time(durations_.max()))});
    if (overrun_periods != 0) {
      result.notes.push_back(
          fmt::format("late jobs overran {}, and the jobs due meanwhile count as part of them; "
                      "--job-start and --job-end tell them apart",
                      counted(overrun_periods, "period")));
    }
    add_cases(result, {"typical", "A typical job", {}}, typical.take(), deadline, 0);
    add_cases(result, {"outliers", "Outliers", {}}, outliers.take(), deadline, outlier_count);
    if (const uint64_t open = unfinished_ + open_.size() - std::min<size_t>(open_.size(), 1);
        open != 0)
      result.notes.push_back(counted(open, "job") + " started but did not end");
  }

 private:
  [[nodiscard]] bool is_suggested() const {
    return question.job_start.empty() && question.span.empty();
  }

  void add_job(const Stretch& job) {
    jobs_.add(job);
    durations_.add(job.end_ns - job.begin_ns);
  }

  // A thread that has started none ends the oldest of another's.
  void end_job(const Thread& thread) {
    auto started = open_.find(thread.id);
    if (started == open_.end()) {
      if (by_age_.empty() || question.job_start == question.job_end) return;
      started = open_.find(by_age_.begin()->second);
    }
    if (counts(thread.id))
      add_job({thread.id, world.identities[thread.id].latest, started->second, world.now_ns});
    by_age_.erase({started->second, started->first});
    open_.erase(started);
  }

  std::string suggest_jobs() {
    const auto pattern = finder_.best();
    if (!pattern)
      fail(
          "no thread here repeats at a steady pace; define jobs with --span, or --job-start and "
          "--job-end");
    const Identity& identity = world.identities[pattern->thread];
    has_true_deadline_ |= (*world.history)[identity.latest].priority < 0;
    std::optional<Stretch> job;
    std::optional<uint64_t> next_release;
    IntervalId at = identity.latest;
    uint64_t end = std::min(identity.ended_ns, world.now_ns);
    while (at != 0 && end >= question.begin_ns) {
      const Interval interval = (*world.history)[at];
      if (interval.thread != pattern->thread) break;
      if (interval.call == pattern->call && interval.state == pattern->cause) {
        if (job && job->end_ns <= question.end_ns) {
          add_job({job->thread, job->interval, end, job->end_ns});
          periods_.add(*next_release - end);
        }
        job = {pattern->thread, at, 0, interval.begin_ns};
        next_release = end;
      }
      end = interval.begin_ns;
      at = interval.previous;
    }
    return fmt::format("from {}'s wake-up{} to its next such wait", label(pattern->thread),
                       pattern->call == 0 ? "" : " in " + world.names[pattern->call]);
  }

  // The job waits for a less urgent holder, which is kept from its CPU by a preemptor that is less
  // urgent than the job too. `times` is by holder and preemptor.
  void add_inversions(const Stretch& job, int8_t priority, const Segment& segment,
                      std::map<uint64_t, uint64_t>& times) const {
    const Interval& wait = segment.interval;
    if (wait.state != State::preempted || wait.thread == job.thread || wait.priority <= priority)
      return;
    walk_holders(world, segment, [&](const Segment& held) {
      if (held.interval.thread > idle_thread && held.interval.priority > priority)
        times[pair_of(wait.thread, held.interval.thread)] += held.duration();
    });
  }

  void add_case(Result& result, Table& table, const Stretch& job,
                std::optional<uint64_t> deadline) const {
    const uint64_t duration = job.end_ns - job.begin_ns;
    StateTimes times{};
    std::optional<int8_t> priority;
    walk_thread(world, job, [&](const Segment& segment) {
      times.of(segment.interval.state) += segment.duration();
      if (segment.interval.state == State::running) priority = segment.interval.priority;
    });
    std::map<uint64_t, uint64_t> inverted;
    const PathSummary path = summarize(job, [&](const Segment& segment) {
      if (priority) add_inversions(job, *priority, segment, inverted);
    });

    Table inversions{"inversions",
                     "Priority inversions",
                     {{"holder_tid", "waited for", Unit::id},
                      {"holder_comm", "name", Unit::text},
                      {"preemptor_tid", "which gave way to", Unit::id},
                      {"preemptor_comm", "name", Unit::text},
                      {"time_ns", "time", Unit::duration}}};
    uint64_t inverted_ns = 0;
    for (const auto& [threads, time] : inverted) inverted_ns += time;
    const auto largest = leading(inverted, inversions, [](uint64_t time) { return time; });
    for (const auto* entry : largest) {
      const auto [threads, time] = *entry;
      inversions.add({tid(high_of(threads)), comm(high_of(threads)), tid(low_of(threads)),
                      comm(low_of(threads)), time});
    }
    if (table.omitted != 0 && table.rows.empty()) {
      std::string text = fmt::format("Of the longest job, {}.", main_cause(path, job.thread));
      if (inverted_ns > duration / 10) {
        text = fmt::format(
            "Priority inversion: for {} of the longest job's {}, {} waited for the less urgent {}, "
            "which {} kept from its CPU.",
            format_time(inverted_ns), format_time(duration), label(job.thread),
            label(high_of(largest.front()->first)), label(low_of(largest.front()->first)));
      }
      result.findings.push_back({has_true_deadline_ && duration > *deadline ? duration : 0, text});
    }
    table.add({duration, job.begin_ns, tid(job.thread), comm(job.thread),
               priority ? Cell(*priority) : Cell(),
               deadline ? Cell(duration - std::min(duration, *deadline)) : Cell()});
    add_state_cells(table, times);
    table.extend({inverted_ns, tabulate(path, "path", "Critical path"),
                  tabulate(path.preemptors, "preemptors", "Preemptors"), std::move(inversions)});
  }

  void add_cases(Result& result, Table table, const std::vector<Worst<Stretch>::Entry>& jobs,
                 std::optional<uint64_t> deadline, uint64_t outliers) const {
    table.columns = {{"duration_ns", "took", Unit::duration},
                     {"start_ns", "from", Unit::time},
                     {"tid", "tid", Unit::id},
                     {"comm", "name", Unit::text},
                     {"priority", "priority", Unit::id},
                     {"late_ns", "late by", Unit::duration}};
    add_state_columns(table);
    table.columns.insert(table.columns.end(), {{"inversion_ns", "inverted", Unit::duration},
                                               {"path", "Critical path", Unit::table},
                                               {"preemptors", "Preemptors", Unit::table},
                                               {"inversions", "Priority inversions", Unit::table}});
    table.omitted = outliers;
    for (const auto& [score, job] : jobs) add_case(result, table, job, deadline);
    table.omitted -= std::min<uint64_t>(table.omitted, jobs.size());
    result.tables.push_back(std::move(table));
  }

  JobFinder finder_;
  // The period of a thread that is not a real-time one may mean nothing to it.
  bool has_true_deadline_ = question.deadline_ns.has_value();
  std::unordered_map<ThreadId, uint64_t> open_;  // when each thread's job started
  std::set<std::pair<uint64_t, ThreadId>> by_age_;
  uint64_t unfinished_ = 0;
  PagedArray<Stretch> jobs_{8 * mebibyte};
  Distribution durations_;
  Distribution periods_;
};

}  // namespace

std::unique_ptr<Analysis> make_job_analysis(const Study& study) {
  return std::make_unique<JobAnalysis>(study);
}

}  // namespace tracer::analysis
