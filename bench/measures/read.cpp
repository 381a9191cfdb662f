#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "bench/driver/measure.h"
#include "bench/driver/reading.h"
#include "bench/driver/recording.h"
#include "lib/base/time.h"

namespace tracer::bench {
namespace {

constexpr uint64_t trace_events = 10'000'000;

Reading time_reading(const Environment& environment, Arguments words) {
  return bench::time_reading(environment.command(std::move(words)));
}

// Half of the events have a string.
void grow_to(Recording& recording, uint64_t events) {
  for (int round = 0; recording.workload.emitted() < events; ++round)
    recording.burst(round % 2 == 0 ? "integers" : "string");
}

void compare(const Contender& writer, const std::string& folder, Report& report) {
  const Environment& environment = writer.environment();
  const Arguments count{environment.tool("tracer"), "view", "--count", folder};
  const Figures counting = interleaved_medians(3, [&](size_t side) {
    return time_reading(
               environment,
               side == ours ? count : Arguments{"babeltrace2", "--output-format=dummy", folder})
        .seconds;
  });
  report.lower_by(10, fmt::format("count {}'s trace, beside babeltrace2", writer.name()), "s",
                  counting);
  const Figures printing = interleaved_medians(1, [&](size_t side) {
    return time_reading(environment, side == ours
                                         ? Arguments{environment.tool("tracer"), "view", folder}
                                         : Arguments{"babeltrace2", folder})
        .seconds;
  });
  report.lower_by(5, fmt::format("print {}'s trace, beside babeltrace2", writer.name()), "s",
                  printing);
}

void measure_read(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  for (const size_t side : {lttng, ours}) {
    Recording recording(*contenders[side]);
    const std::string& folder = recording.session.folder();
    grow_to(recording, trace_events);
    contenders[side]->control({"stop"});
    compare(*contenders[side], folder, report);
    if (side == lttng) continue;

    const Arguments print{environment.tool("tracer"), "view", folder};
    report.at_most(200, "private memory while printing", "MiB",
                   {time_reading(environment, print).private_mib});
    contenders[ours]->control({"start"});
    grow_to(recording, 10 * trace_events);
    contenders[ours]->control({"stop"});
    const Reading whole = time_reading(environment, print);
    report.at_most(200, "the same, of ten times the events", "MiB", {whole.private_mib});
    const nlohmann::json info =
        nlohmann::json::parse(contenders[ours]->control({"info", "--json", folder}));
    const uint64_t middle = info.at("end_ns").get<uint64_t>() - 4 * second;
    const Arguments count{environment.tool("tracer"), "view", "--count", folder};
    Arguments range = count;
    range.insert(range.end(),
                 {"--begin", std::to_string(middle), "--end", std::to_string(middle + second)});
    Report::without_target("count one second of those, beside counting all", "s",
                           interleaved_medians(3, [&](size_t part) {
                             return time_reading(environment, part == 0 ? range : count).seconds;
                           }));
  }
}

const Measure reading("read", "counting and printing 10 million events, beside babeltrace2",
                      measure_read);

}  // namespace
}  // namespace tracer::bench
