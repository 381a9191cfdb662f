#include <fmt/core.h>

#include "bench/driver/kernel_tracer.h"
#include "bench/driver/measure.h"
#include "bench/driver/reading.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tests/support/chromium.h"

namespace tracer::bench {
namespace {

constexpr double million = 1e6;

// With the options that give each most to do. The path is that of a thread's whole life.
const std::vector<std::string> questions{"cpu",
                                         "sched",
                                         "syscalls",
                                         "spans",
                                         "io",
                                         "faults",
                                         "files",
                                         "jobs --span mixed:turn",
                                         "critical-path --tid"};

class Recorded {
 public:
  // About that many events of the workload, with that profile.
  Recorded(const Environment& environment, const KernelTracer& tracer, const std::string& profile,
           double events)
      : environment_(environment), tracer_(tracer) {
    constexpr uint64_t trial_rounds = 20'000;
    record(profile, trial_rounds);
    record(profile, static_cast<uint64_t>(trial_rounds * events / events_));
    const std::string answer =
        tracer.control("view trace --event sched_process_exec --format jsonl");
    tid_ = std::to_string(std::stoi(answer.substr(answer.find("\"tid\":") + 6)));
  }

  [[nodiscard]] double millions() const { return events_ / million; }

  [[nodiscard]] Reading run(const std::string& line) const {
    Arguments words = split(line, ' ');
    if (words.back() == "--tid") words.push_back(tid_);
    words.insert(words.begin(), environment_.tool("tracer"));
    words.emplace_back("trace");
    return time_reading(tracer_.command(words));
  }

  // The median time, with the most memory.
  [[nodiscard]] Reading run_thrice(const std::string& line) const {
    Samples seconds;
    double resident_mib = 0;
    for (int round = 0; round < 3; ++round) {
      const Reading reading = run(line);
      seconds.push_back(reading.seconds);
      resident_mib = std::max(resident_mib, reading.resident_mib);
    }
    return {.seconds = median(seconds), .resident_mib = resident_mib};
  }

  [[nodiscard]] Reading decode() const {
    return time_reading(tracer_.command({"babeltrace2", "--output-format=dummy", "trace"}));
  }

 private:
  void record(const std::string& profile, uint64_t rounds) {
    std::filesystem::remove_all(tracer_.path("trace"));
    Command recorder = tracer_.command({environment_.tool("tracer"), "record", "-o", "trace",
                                        "--profile", profile, "--subbuf-size", "8M", "--",
                                        environment_.workload("mixed"), std::to_string(rounds)});
    recorder.timeout_ns = 10 * test::default_timeout_ns;
    test::run_ok(recorder);
    events_ = std::stod(tracer_.control("view trace --count"));
  }

  const Environment& environment_;
  const KernelTracer& tracer_;
  double events_ = 0;
  std::string tid_;
};

std::string kind_of(const std::string& question) { return split(question, ' ').front(); }

// A kind's own profile is its hardest trace, since it reads every event of that.
void measure_speed(const Environment& environment, Report& report) {
  if (!may_trace_kernel("analyze")) return;
  const KernelTracer tracer(environment);
  for (const std::string& question : questions) {
    const Recorded trace(environment, tracer, kind_of(question), 4 * million);
    report.at_least(
        5, kind_of(question) + ", beside babeltrace2's decoding", "M events/s",
        interleaved_medians(3, [&](size_t side) {
          return trace.millions() /
                 (side == ours ? trace.run("analyze " + question) : trace.decode()).seconds;
        }));
  }
}

double time_browser(const KernelTracer& tracer, const std::string& address) {
  Arguments words = test::chromium_arguments(tracer.path("browser"));
  words.insert(words.end(), {"--screenshot=" + tracer.path("page.png"), address});
  return time_reading(tracer.command(words)).seconds;
}

void measure_scale(const Environment& environment, Report& report) {
  if (!may_trace_kernel("scale")) return;
  const KernelTracer tracer(environment);
  std::map<std::string, double> rates;
  {
    const Recorded trace(environment, tracer, "all", 10 * million);
    for (const std::string& question : questions)
      rates[question] = trace.millions() / trace.run_thrice("analyze " + question).seconds;
    Report::without_target("a report of 10 million events", "s", {trace.run("report").seconds});
    const auto size = static_cast<double>(std::filesystem::file_size(tracer.path("report.html")));
    report.at_most(20, "its size", "MiB", {size / mebibyte});
    Report::without_target(
        "opening it in Chromium, beside an empty page", "s",
        interleaved_medians(3, [&](size_t side) {
          return time_browser(
              tracer, side == ours ? "file://" + tracer.path("report.html") : "about:blank");
        }));
  }
  const Recorded trace(environment, tracer, "all", 100 * million);
  for (const std::string& question : questions) {
    const Reading reading = trace.run_thrice("analyze " + question);
    report.at_most(1.25, kind_of(question) + ": time an event at 100 million, over 10", "",
                   {rates[question] * reading.seconds / trace.millions()});
    report.at_most(1024, kind_of(question) + ": resident memory at 100 million", "MiB",
                   {reading.resident_mib});
  }
}

const Measure speed("analyze", "events a second of each analysis (root)", measure_speed);
const Measure scale("scale", "analyses of 10 and 100 million events, and a report (root)",
                    measure_scale);

}  // namespace
}  // namespace tracer::bench
