#include "lib/analyses/critical_path.h"

#include <fmt/core.h>

#include "lib/analyses/kind.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/trackers/wakeups.h"

namespace tracer::analyses {

PathAnalysis::PathAnalysis(Context& shared) : HistoryAnalysis(shared) {
  if (options.of_kinds.contains("span-id"))
    span_id_ = parse_count(options.value("span-id"), "--span-id");
  keep_paths();
  listen<&Spans::ended, &PathAnalysis::on_span>();
}

void PathAnalysis::on_span(const Span& span, const StateTimes& /*times*/) {
  if (span_ && span.end_ns - span.begin_ns <= span_->end_ns - span_->begin_ns) return;
  if (!counts(span.thread) || span_id_.value_or(span.id) != span.id) return;
  if (pattern_.empty() || glob_matches(pattern_, model.strings[span.name])) span_ = span;
}

ThreadId PathAnalysis::choose_thread(Result& result) const {
  if (!options.names_threads()) {
    if (const ThreadId program = model.totals.first_program; program != no_thread) return program;
    fail_usage(
        "critical-path needs --tid, --comm or --span; 'tracer analyze cpu' lists the threads");
  }
  TopK<ThreadId> longest_lived(1);
  uint64_t candidates = 0;
  for (ThreadId thread = idle_thread + 1; thread < model.identities.size(); ++thread) {
    const Identity& identity = model.identities[thread];
    const uint64_t begin = std::max(identity.first_ns, context.window_begin());
    const uint64_t end = std::min(identity.ended_ns, context.window_end());
    if (!wants(thread) || identity.latest == 0 || begin >= end) continue;
    longest_lived.offer(end - begin, [&] { return thread; });
    ++candidates;
  }
  if (candidates == 0) fail("that thread was never scheduled in this part of the trace");
  if (candidates > 1) {
    result.notes.push_back(
        fmt::format("{} threads match, and this is the one that is seen longest", candidates));
  }
  return longest_lived.take().front().item;
}

Row PathAnalysis::row_of(const Segment& segment) const {
  const Interval& interval = segment.interval;
  const bool has_cpu = interval.state == State::running || interval.state == State::preempted;
  Row row;
  row.reserve(9);
  row.emplace_back(interval.begin_ns);
  row.emplace_back(segment.end_ns);
  row.emplace_back(segment.duration());
  row.push_back(tid(interval.thread));
  row.push_back(comm(interval.thread));
  row.emplace_back(name_of(interval.state));
  row.push_back(has_cpu ? cpu(interval.cpu) : Cell());
  row.push_back(text(has_cpu ? 0 : interval.call));
  row.push_back(text(has_cpu ? 0 : interval.source));
  return row;
}

const PagedArray<Segment>& PathAnalysis::segments() const {
  if (segments_.size() == 0)
    walk_path(model, period_, [this](const Segment& segment) { segments_.add(segment); });
  return segments_;
}

void PathAnalysis::finish(Result& result) {
  if (asks_for_span() && !span_) fail("no such span ends here; 'tracer analyze spans' lists them");
  if (options.names_threads() && !asks_for_span()) span_.reset();
  Period& period = period_;
  if (span_) {
    period = {span_->thread, span_->interval, span_->begin_ns, span_->end_ns};
    subject_ = fmt::format("{} {} in {}", span_id_ ? "one" : "the slowest",
                           model.strings[span_->name], label(span_->thread));
  } else {
    const ThreadId thread = choose_thread(result);
    const Identity& identity = model.identities[thread];
    const uint64_t end = std::min(identity.ended_ns, context.window_end());
    period = {thread, identity.latest,
              std::min(std::max(identity.first_ns, context.window_begin()), end), end};
    subject_ = label(thread);
  }

  TopK<Segment> longest(options.max_cases);
  Distribution lengths;
  const PathSummary path = summarize(period, [&](const Segment& segment) {
    longest.offer(segment.duration(), [&] { return segment; });
    lengths.add(segment.duration());
  });
  if (!path.shares.empty()) {
    result.findings.push_back(
        {path.duration_ns, fmt::format("Of the {} of {}, {}.", format_time(path.duration_ns),
                                       subject_, main_cause(path, period.thread))});
  }

  Table whole{"",
              "The path",
              {{"subject", "of", Unit::text},
               {"tid", "", Unit::id},
               {"span_id", "span id", Unit::text},
               {"start_ns", "from", Unit::time},
               {"duration_ns", "length", Unit::duration},
               {"segment_count", "segments", Unit::count}}};
  add_state_columns(whole);
  whole.columns.push_back({"histogram", "Lengths of the segments", Unit::duration});
  whole.add({subject_, tid(period.thread), span_ ? Cell(std::to_string(span_->id)) : Cell(),
             period.begin_ns, path.duration_ns, path.segments});
  add_state_cells(whole, path.times);
  whole.extend({lengths.histogram()});

  Table chain{"longest",
              "The longest segments, in order of time",
              {{"start_ns", "from", Unit::time},
               {"end_ns", "", Unit::time},
               {"duration_ns", "length", Unit::duration},
               {"tid", "tid", Unit::id},
               {"comm", "name", Unit::text},
               {"state", "state", Unit::text},
               {"cpu", "CPU", Unit::id},
               {"syscall", "in", Unit::text},
               {"source", "on", Unit::text}}};
  Table all{"segments", "", chain.columns};
  all.stream = [this](const auto& write) {
    for (uint32_t index = segments().size(); index-- > 0;) write(row_of(segments_[index]));
  };
  auto kept = longest.take();
  std::ranges::sort(kept, {}, [](const auto& entry) { return entry.item.end_ns; });
  for (const auto& [length, segment] : kept) chain.rows.push_back(row_of(segment));
  chain.omitted = path.segments - chain.rows.size();

  result.tables.push_back(tabulate(path, "summary", "Where the time went"));
  result.tables.push_back(std::move(chain));
  result.tables.push_back(
      tabulate(path.preemptors, "preemptors", "Who held the CPUs it waited for"));
  result.tables.push_back(std::move(whole));
  result.tables.push_back(std::move(all));
}

namespace {

const Requirement wakers{
    .tracepoints = "sched_waking",
    .is_met =
        [](const Coverage& coverage) {
          return coverage.has_all<SchedWaking>() || !coverage.has_all<SchedWakeup>();
        },
    .without = "a wake-up from another CPU may be put down to what ran on this one"};
const Requirement any_spans{.applications = "*_begin,*_end"};

const Registration path_kind(
    {.name = "critical-path",
     .order = 50,
     .summary = "what a thread or one span was really waiting for, across threads",
     .make = make<PathAnalysis>,
     .required = {&needs::switches, &needs::wakeups},
     .optional = {&needs::lives, &wakers, &needs::interrupts, &needs::timers, &needs::disk_wakeups,
                  &needs::calls, &any_spans},
     .partial = "waits that something else ended may be unknown",
     .options = {span_option, {"span-id", "ID", "The critical path of this instance of a span"}}});

}  // namespace
}  // namespace tracer::analyses
