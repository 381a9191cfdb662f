#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/driver/kernel_tracer.h"
#include "bench/driver/measure.h"
#include "lib/base/error.h"

namespace tracer::bench {
namespace {

constexpr int rounds = 9;
constexpr int compiles_in_a_round = 3;
constexpr const char* script = "g++ -O2 -o words words.cpp";
constexpr std::string_view source = R"(
#include <iostream>
#include <map>
#include <string>
int main() {
  std::map<std::string, int> counts;
  for (std::string word; std::cin >> word;) ++counts[word];
  for (const auto& [word, count] : counts) std::cout << word << ' ' << count << '\n';
}
)";

double compile_ms(Process& shell) {
  Samples samples;
  for (int i = 0; i < compiles_in_a_round; ++i) {
    const uint64_t start = monotonic_ns();
    shell.ask("compile");
    samples.push_back(static_cast<double>(monotonic_ns() - start) / millisecond);
  }
  return median(samples);
}

double recorded_compile_ms(const KernelTracer& tracer) {
  Process shell = tracer.record_shell("-k sched_* --syscall *", script);
  const test::BpfPrograms programs = tracer.programs();
  const double time = compile_ms(shell);
  const auto totals =
      nlohmann::json::parse(tracer.control("list --json")).at("sessions").at(0).at("totals");
  if (totals.at("lost_events") != totals.at("skipped_events")) {
    fail("tracer lost events; run again on a quieter machine");
  }
  const test::Result result = shell.wait();
  if (result.status != 0) fail("tracer record failed\n{}", result.err);
  tracer.clean_up(programs);
  return time;
}

void measure_compile(const Environment& environment, Report& report) {
  if (!may_trace_kernel("compile")) return;
  const KernelTracer tracer(environment);
  std::ofstream(tracer.path("words.cpp")) << source;
  Process shell = tracer.plain_shell(script);
  Samples plain;
  Samples slowdowns;
  for (int round = 0; round < rounds; ++round) {
    plain.push_back(compile_ms(shell));
    slowdowns.push_back(100 * (recorded_compile_ms(tracer) / plain.back() - 1));
  }
  Report::without_target("compile: untraced", "ms", {median(plain)});
  report.at_most(3, "compile: slowdown with sched_* and all system calls", "%",
                 {median(slowdowns)});
}

const Measure compile("compile", "how much kernel tracing slows a compiler (root)",
                      measure_compile);

}  // namespace
}  // namespace tracer::bench
