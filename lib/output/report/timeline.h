#pragma once

#include "lib/analyses/critical_path.h"

namespace tracer::output {

using namespace analyses;

// CPUs, threads, spans and the critical path over time, in a bounded number of slices.
class Timeline final : public Analysis {
 public:
  explicit Timeline(Context& shared) : Analysis(shared) { context.needs_store = true; }

  void finish(Result& /*result*/) override {}

  // As a JSON object. `path` has finished, or is null.
  void write(JsonWriter& json, const PathAnalysis* path, size_t max_slices);

 private:
  class Drawing;

  template <typename Visit>
  void scan(uint64_t begin_ns, uint64_t end_ns, Visit visit) const;
  template <typename Visit>
  void scan_spans(Visit visit) const;
  [[nodiscard]] std::vector<uint64_t> running_times() const;
};

}  // namespace tracer::output
