#include <fmt/core.h>

#include "lib/analysis/kinds/analysis.h"
#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

class SpanAnalysis final : public Analysis {
 public:
  using Analysis::Analysis;

  void on_span(const Span& span, const StateTimes& times) override {
    if (!counts(span.thread)) return;
    if (!question.span.empty() && !glob_matches(question.span, world.names[span.name])) return;
    const uint64_t duration = span.end_ns - span.begin_ns;
    Spans& spans = spans_.of(span.name);
    spans.durations.add(duration);
    for (size_t state = 0; state < times.size(); ++state) spans.times[state] += times[state];
    if (span.has_changed_thread) spans.handover_ns += duration;
    slowest_.offer(duration, [&] { return Case{span, times}; });
  }

  void conclude(Result& result) override {
    Table table{"spans",
                "Spans, by total time",
                {{"name", "span", Unit::text},
                 {"count", "count", Unit::count},
                 {"total_ns", "total", Unit::duration}}};
    add_latency_columns(table);
    add_split_columns(table);
    table.columns.push_back({"histogram", "Latencies", Unit::duration});
    for (const auto* entry :
         leading(spans_, table, [](const Spans& spans) { return spans.durations.sum(); })) {
      const auto& [name, spans] = *entry;
      table.add({text(name), spans.durations.count(), spans.durations.sum()});
      add_latency_cells(table, spans.durations);
      add_state_cells(table, spans.times);
      table.extend({spans.handover_ns, spans.durations.histogram()});
    }
    result.tables.push_back(std::move(table));
    add_slowest(result);
    if (const uint64_t open = study.model.totals().unfinished_spans; open != 0)
      result.notes.push_back(counted(open, "span") + " began but did not end " +
                             (question.end_ns == UINT64_MAX ? "in the trace" : "by --end"));
  }

 private:
  struct Spans {
    Distribution durations;
    StateTimes times{};
    uint64_t handover_ns = 0;
  };
  struct Case {
    Span span;
    StateTimes times;
  };

  static void add_split_columns(Table& table) {
    add_state_columns(table);
    table.columns.push_back({"handover_ns", "handover", Unit::duration});
  }

  [[nodiscard]] Finding describe_slowest(const Case& one) {
    const uint64_t duration = one.span.end_ns - one.span.begin_ns;
    const std::string& name = world.names[one.span.name];
    std::string text = fmt::format("The slowest span is {}: {}", name, format_time(duration));
    const Spans* spans = spans_.find(one.span.name);
    if (spans != nullptr && spans->durations.count() > 1)
      text += ", where the median is " + format_time(spans->durations.percentile(0.5));
    const auto* most = std::ranges::max_element(one.times);
    const auto state = static_cast<State>(most - one.times.data());
    if (*most != 0 && state != State::unknown)
      text += fmt::format(". For {} of it its thread was {}", format_share(*most, duration),
                          describe(state));
    return {duration, text + "."};
  }

  void add_slowest(Result& result) {
    Table table{"slowest",
                "The slowest spans",
                {{"duration_ns", "took", Unit::duration},
                 {"start_ns", "from", Unit::time},
                 {"name", "span", Unit::text},
                 {"span_id", "id", Unit::text},
                 {"tid", "tid", Unit::id},
                 {"comm", "name", Unit::text}}};
    add_split_columns(table);
    for (const auto& [duration, one] : slowest_.take()) {
      const Span& span = one.span;
      if (table.rows.empty()) result.findings.push_back(describe_slowest(one));
      table.add({duration, span.begin_ns, text(span.name), std::to_string(span.id),
                 tid(span.thread), comm(span.thread)});
      add_state_cells(table, one.times);
      table.extend({span.has_changed_thread ? duration : 0});
    }
    result.tables.push_back(std::move(table));
  }

  Totals<Name, Spans> spans_;
  Worst<Case> slowest_{question.most_cases};
};

}  // namespace

std::unique_ptr<Analysis> make_span_analysis(const Study& study) {
  return std::make_unique<SpanAnalysis>(study);
}

}  // namespace tracer::analysis
