#pragma once

#include <map>
#include <string_view>

#include "bench/driver/contender.h"
#include "bench/driver/report.h"

namespace tracer::bench {

// A file in bench/measures/ joins the benchmarks by defining one of these.
struct Measure {
  using Run = void (*)(const Environment&, Report&);

  Measure(std::string_view name, std::string_view what, Run function)
      : summary(what), run(function) {
    all()[name] = this;
  }

  static std::map<std::string_view, const Measure*>& all() {
    static std::map<std::string_view, const Measure*> measures;
    return measures;
  }

  std::string_view summary;
  Run run;
};

// Takes samples of the two tracers in turn, so that changes in the machine's speed affect both.
template <typename Sample>
Figures interleaved_medians(int rounds, Sample sample) {
  Both<Samples> samples;
  for (int round = 0; round < rounds; ++round) {
    for (const size_t side : sides) samples[side].push_back(sample(side));
  }
  return {median(samples[ours]), median(samples[lttng])};
}

}  // namespace tracer::bench
