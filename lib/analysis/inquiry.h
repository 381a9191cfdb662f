#pragma once

#include "lib/analysis/kinds/catalog.h"

namespace tracer::analysis {

// Any number of analyses of one trace, on one model and in one pass. With --comm there is a pass
// before, since a thread's name is the last that it had.
class Inquiry {
 public:
  // Is called now and then, with the pass and the number of passes. It may throw to stop the work.
  using OnProgress = std::function<void(const ctf::Reader&, int, int)>;

  // The window of time is that of `options`.
  Inquiry(const std::string& folder, ctf::ReadOptions options, Question question);

  [[nodiscard]] const Enabled& enabled() const { return enabled_; }

  // Makes the model and an analysis of each kind, in that order.
  void prepare(const std::vector<const Kind*>& kinds, uint32_t more_parts = 0);
  [[nodiscard]] const Study& study() const { return *study_; }
  [[nodiscard]] Analysis& analysis(size_t index) { return *analyses_[index]; }

  void read(const OnProgress& on_progress);

  // Throws if the question has no answer. The result must not outlive this.
  Result conclude(size_t index);
  // Loss and damage, which bear on every result.
  [[nodiscard]] std::vector<std::string> caveats() const;
  // The members of a JSON object that describe the trace.
  void describe_trace(TextBuffer& out) const;

 private:
  void check_question() const;
  void find_named_threads(const OnProgress& on_progress);

  std::string folder_;
  Question question_;
  ctf::ReadOptions options_;
  uint64_t last_ns_ = UINT64_MAX;  // where reading stops
  uint64_t warnings_ = 0;
  Enabled enabled_;
  std::vector<const Kind*> kinds_;
  std::optional<Model> model_;
  std::optional<Study> study_;
  std::vector<std::unique_ptr<Analysis>> analyses_;
};

}  // namespace tracer::analysis
