#include <fmt/core.h>

#include "bench/driver/measure.h"
#include "bench/driver/recording.h"

namespace tracer::bench {
namespace {

constexpr int launches = 201;

struct Launches {
  void add(const Environment& environment, std::string_view workload) {
    sleep_ns(3 * millisecond);  // for a daemon to finish with the last process
    const Command command = environment.command({environment.workload(workload), "once"});
    const uint64_t start = monotonic_ns();
    const test::Result result = test::run_ok(command);
    to_exit.push_back(static_cast<double>(monotonic_ns() - start) / millisecond);
    to_main.push_back(static_cast<double>(std::stoull(result.out) - start) / millisecond);
  }

  Samples to_main;
  Samples to_exit;
};

void report_delay(const Environment& environment, std::string_view situation, Report& report) {
  Launches unlinked;
  Both<Launches> linked;
  for (int i = 0; i < launches; ++i) {
    unlinked.add(environment, "unlinked");
    linked[ours].add(environment, "tracer");
    linked[lttng].add(environment, "lttng");
  }
  const auto delay = [&](Samples Launches::*part) {
    return Figures{median(linked[ours].*part) - median(unlinked.*part),
                   median(linked[lttng].*part) - median(unlinked.*part)};
  };
  report.lower_by(3, fmt::format("startup: {}, delay of main()", situation), "ms",
                  delay(&Launches::to_main));
  Report::without_target(fmt::format("startup: {}, delay of the exit", situation), "ms",
                         delay(&Launches::to_exit));
}

void measure_startup(const Environment& environment, Report& report) {
  report_delay(environment, "no daemon", report);

  const Contenders contenders = start_contenders(environment);
  const Both<Session> sessions{Session(*contenders[ours]), Session(*contenders[lttng])};
  report_delay(environment, "session running", report);
  for (const Session& session : sessions) session.stop_without_loss(launches);
}

const Measure startup("startup", "what linking the library adds to a program's start",
                      measure_startup);

}  // namespace
}  // namespace tracer::bench
