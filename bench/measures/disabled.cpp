#include "bench/driver/measure.h"
#include "bench/driver/recording.h"

namespace tracer::bench {
namespace {

void measure_disabled(const Environment& environment, Report& report) {
  constexpr uint64_t events = 100'000'000;
  constexpr double one_cycle_ns = 0.3;  // a clock cannot tell loops apart more finely
  const Contenders contenders = start_contenders(environment);
  Both<Workload> workloads{Workload(environment, "tracer"), Workload(environment, "lttng")};
  Workload unlinked(environment, "unlinked");
  Samples bare;
  const Figures cost = interleaved_medians(31, [&](size_t side) {
    if (side == ours) bare.push_back(unlinked.run("integers", events, 1).ns_per_event());
    return workloads[side].run("integers", events, 1).ns_per_event();
  });
  report.at_most(median(bare) + one_cycle_ns, "disabled: a tracepoint in a loop", "ns", cost);
  Report::without_target("disabled: one load and a branch in that loop", "ns", {median(bare)});
}

const Measure disabled("disabled", "the cost of a disabled tracepoint", measure_disabled);

}  // namespace
}  // namespace tracer::bench
