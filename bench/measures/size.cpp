#include <cmath>

#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::bench {
namespace {

uint64_t events_in(const std::string& folder) {
  Process reader({.arguments = {"babeltrace2", "--no-delta", "--clock-cycles", folder}});
  uint64_t count = 0;
  while (const std::optional<std::string> line = reader.next_line()) {
    if (line->find(" bench:integers: ") != std::string::npos) ++count;
  }
  const test::Result result = reader.wait();
  if (result.status != 0) fail("babeltrace2 cannot read {}\n{}", in_quotes(folder), result.err);
  return count;
}

// Packet headers and padding count too; they vanish in the rounding to a tenth of a byte.
double bytes_per_event(const Contender& contender) {
  const Recording recording(contender);
  recording.stop_without_loss();
  const uint64_t events = events_in(recording.session.folder());
  if (events != recording.workload.emitted()) {
    fail("{} kept {} of {} events", contender.name(), events, recording.workload.emitted());
  }
  const auto bytes = static_cast<double>(recording.session.stream_bytes());
  return std::round(bytes / static_cast<double>(events) * 10) / 10;
}

void measure_size(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  report.at_most(16, "size: a two-integer event on disk", "bytes",
                 {bytes_per_event(*contenders[ours]), bytes_per_event(*contenders[lttng])});
}

const Measure size("size", "bytes on disk for an event", measure_size);

}  // namespace
}  // namespace tracer::bench
