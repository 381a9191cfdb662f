#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/units.h"

namespace tracer::bench {
namespace {

Figures event_cost(const Contenders& contenders, std::string_view command,
                   const std::vector<std::string>& contexts = {}) {
  // One stall of a consumer spoils a recording, so it gets further tries.
  for (int tries_left = 2;; --tries_left) {
    contenders[ours]->environment().write_and_remove(gibibyte);
    Both<Recording> recordings{Recording(*contenders[ours], contexts),
                               Recording(*contenders[lttng], contexts)};
    const Figures cost = interleaved_medians(
        25, [&](size_t side) { return recordings[side].burst(command).ns_per_event(); });
    try {
      for (const Recording& recording : recordings) recording.stop_without_loss();
      return cost;
    } catch (const EventsLost&) {
      if (tries_left == 0) throw;
    }
  }
}

void measure_event(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  report.lower_by(8, "event: two integers", "ns", event_cost(contenders, "integers"));
  report.lower_by(5, "event: with a 32-byte string", "ns", event_cost(contenders, "string"));
  report.lower_by(5, "event: with vpid, vtid and procname", "ns",
                  event_cost(contenders, "integers", {"vpid", "vtid", "procname"}));
}

const Measure event("event", "the cost of an event that is recorded into a file", measure_event);

}  // namespace
}  // namespace tracer::bench
