#pragma once

#include "lib/analyses/critical_path.h"

namespace tracer::output {

using namespace analyses;

// CPUs, threads, spans and the critical path over time, in a bounded number of slices.
class Timeline final : public Analysis {
 public:
  explicit Timeline(Context& shared) : Analysis(shared) {
    model.keep_history();
    listen<&Spans::ended, &Timeline::on_span>();
  }

  void finish(Result& /*result*/) override {}

  // As a JSON object. `path` has finished, or is null.
  void write(JsonWriter& json, const PathAnalysis* path, size_t max_slices);

 private:
  class Drawing;

  void on_span(const Span& span, const StateTimes& times);

  PagedArray<Span> spans_{32 * mebibyte};
};

}  // namespace tracer::output
