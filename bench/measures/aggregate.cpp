#include "bench/driver/default_session.h"
#include "bench/driver/measure.h"
#include "bench/driver/recording.h"

namespace tracer::bench {
namespace {

double ns_per_event(const Contender& tracer, const Arguments& rule) {
  const DefaultSession session(tracer, "bench", rule);
  Workload workload(tracer.environment(), "tracer");
  workload.run("bursts", 1, 0);
  const double cost = workload.run("bursts", 50, 0).ns_per_event();
  session.expect(workload.emitted());
  return cost;
}

void measure_aggregate(const Environment& environment, Report& report) {
  const auto tracer = start_tracer(environment);
  const auto beside_recording = [&](Arguments options) {
    options.insert(options.begin(), {"bench:integers", "--aggregate"});
    return interleaved_medians(15, [&](size_t side) {
      return ns_per_event(*tracer, side == ours ? options : Arguments{"bench:integers"});
    });
  };
  report.lower_by(3, "aggregate: a count, beside recording", "ns", beside_recording({"count"}));
  Report::without_target("aggregate: a count by 500 keys", "ns",
                         beside_recording({"count", "--by", "small"}));
  Report::without_target("aggregate: a histogram", "ns", beside_recording({"histogram:large"}));
  Report::without_target("aggregate: a sum by procname", "ns",
                         beside_recording({"sum:large", "--by", "procname"}));
}

const Measure aggregate("aggregate", "an event that is counted, beside one that is recorded",
                        measure_aggregate);

}  // namespace
}  // namespace tracer::bench
