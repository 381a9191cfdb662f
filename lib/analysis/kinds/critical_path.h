#pragma once

#include "lib/analysis/kinds/history_analysis.h"

namespace tracer::analysis {

class PathAnalysis final : public HistoryAnalysis {
 public:
  using HistoryAnalysis::HistoryAnalysis;

  void on_span(const Span& span, const StateTimes& times) override;
  void conclude(Result& result) override;

  // These two hold once it has concluded. The segments are in order from the last to the first.
  [[nodiscard]] const PagedArray<Segment>& segments() const;
  [[nodiscard]] const std::string& subject() const { return subject_; }

 private:
  [[nodiscard]] bool asks_for_span() const { return !question.span.empty() || question.span_id; }
  [[nodiscard]] ThreadId choose_thread(Result& result) const;
  [[nodiscard]] Row row_of(const Segment& segment) const;

  std::optional<Span> span_;  // the slowest that fits the question
  std::string subject_;
  Stretch stretch_{};
  mutable PagedArray<Segment> segments_{16 * mebibyte};  // filled only if someone asks
};

}  // namespace tracer::analysis
