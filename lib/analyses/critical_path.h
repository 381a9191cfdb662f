#pragma once

#include "lib/analyses/history_analysis.h"
#include "lib/trackers/spans.h"

namespace tracer::analyses {

class PathAnalysis final : public HistoryAnalysis {
 public:
  explicit PathAnalysis(Context& shared);

  void finish(Result& result) override;

  // These two hold once it has finished. The segments are in order from the last to the first.
  [[nodiscard]] const PagedArray<Segment>& segments() const;
  [[nodiscard]] const std::string& subject() const { return subject_; }

 private:
  [[nodiscard]] bool asks_for_span() const { return !pattern_.empty() || span_id_; }
  [[nodiscard]] ThreadId choose_thread(Result& result) const;
  [[nodiscard]] Period life_of(ThreadId thread) const;
  void choose_period(Result& result);
  [[nodiscard]] std::optional<ThreadId> find_busier_worker(const PathSummary& path) const;
  [[nodiscard]] Finding describe_path(const PathSummary& path, const Period& period,
                                      const std::string& subject) const;
  [[nodiscard]] Row row_of(const Segment& segment) const;

  const std::string pattern_ = span_pattern();
  std::optional<uint64_t> span_id_;
  std::optional<Span> span_;  // the slowest that fits the options
  std::string subject_;
  std::string fields_;  // of that span
  Period period_{};
  mutable PagedArray<Segment> segments_{16 * mebibyte};  // filled only if someone asks
};

}  // namespace tracer::analyses
