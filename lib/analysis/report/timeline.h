#pragma once

#include "lib/analysis/kinds/critical_path.h"

namespace tracer::analysis {

// CPUs, threads, spans and the critical path over time, in a bounded number of slices.
class Timeline final : public Analysis {
 public:
  using Analysis::Analysis;

  void on_span(const Span& span, const StateTimes& times) override;
  void conclude(Result& /*result*/) override {}

  // As a JSON object. `path` has concluded, or is null.
  void write(TextBuffer& out, const PathAnalysis* path, size_t most_slices);

 private:
  class Drawing;

  PagedArray<Span> spans_{32 * mebibyte};
};

}  // namespace tracer::analysis
