// One sample each, because the kernel then takes about a minute to detach.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "bench/driver/kernel_tracer.h"
#include "bench/driver/measure.h"
#include "lib/base/error.h"

namespace tracer::bench {
namespace {

constexpr size_t event_count = 500;
constexpr double limit_ms = 1000;

std::string many_events(const KernelTracer& tracer) {
  const auto listing = nlohmann::json::parse(tracer.control("list -k --json"));
  std::vector<std::string> names;
  for (const auto& event : listing.at("events")) names.push_back(event.at("name"));
  if (names.size() < event_count) fail("this kernel has only {} tracepoints", names.size());
  names.resize(event_count);
  return fmt::format("{}", fmt::join(names, ","));
}

template <typename Action>
Figures time_ms(Action action) {
  const uint64_t start = monotonic_ns();
  action();
  return {static_cast<double>(monotonic_ns() - start) / millisecond};
}

void measure_teardown(const Environment& environment, Report& report) {
  if (!may_trace_kernel("teardown")) return;
  const KernelTracer tracer(environment);
  const std::string events = many_events(tracer);

  const Process tracked = tracer.plain_shell(":");
  Report::without_target("teardown: enable and start, 500 kernel events", "ms",
                         time_ms([&] { tracer.start_session(tracked.pid(), events); }));
  test::BpfPrograms programs = tracer.programs();
  report.at_most(limit_ms, "teardown: stop", "ms", time_ms([&] { tracer.control("stop"); }));
  report.at_most(limit_ms, "teardown: destroy", "ms", time_ms([&] { tracer.control("destroy"); }));
  Report::without_target("teardown: detaching, in the background", "ms",
                         time_ms([&] { tracer.clean_up(programs); }));

  Process recorder = tracer.record_shell("-k " + events, ":");
  programs = tracer.programs();
  report.at_most(limit_ms, "teardown: from the command's end to record's", "ms", time_ms([&] {
                   if (recorder.wait().status != 0) fail("tracer record failed");
                 }));
  tracer.clean_up(programs);
}

const Measure teardown("teardown", "the time to end a session of 500 kernel events (root)",
                       measure_teardown);

}  // namespace
}  // namespace tracer::bench
