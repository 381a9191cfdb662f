#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/units.h"

namespace tracer::bench {
namespace {

// In CPU time, because on two CPUs the consumer has to take its turns from one of the writers.
void measure_threads(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  environment.write_and_remove(gibibyte);
  Both<Recording> recordings{Recording(*contenders[ours], {}, 2),
                             Recording(*contenders[lttng], {}, 2)};
  Both<Samples> costs;
  const Figures increase = interleaved_medians(51, [&](size_t side) {
    const double alone = recordings[side].burst("integers", 1).cpu_ns_per_event();
    costs[side].push_back(recordings[side].burst("integers", 2).cpu_ns_per_event());
    return (costs[side].back() / alone - 1) * 100;
  });
  for (const Recording& recording : recordings) recording.stop_without_loss();
  Report::without_target("threads: an event, two threads on two CPUs", "ns",
                         {median(costs[ours]), median(costs[lttng])});
  report.at_most(15, "threads: more than with one thread", "%", increase);
}

const Measure threads("threads", "the cost of an event with two writers", measure_threads);

}  // namespace
}  // namespace tracer::bench
