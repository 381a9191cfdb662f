#include <filesystem>
#include <map>
#include <sstream>

#include "bench/driver/measure.h"
#include "lib/base/error.h"
#include "lib/base/units.h"

namespace tracer::bench {
namespace {

constexpr uint64_t period_ns = 1000;
constexpr uint64_t events_a_round = 200'000;
constexpr int warm_up_rounds = 6;  // a lap of the ring, so that LTTng's pages are mapped too
constexpr int rounds = 15;

class Histogram {
 public:
  void add_round(Process& workload) {
    workload.ask(fmt::format("timed {} {}", events_a_round, period_ns));
    std::istringstream pairs(workload.read_line());
    for (uint64_t duration = 0, count = 0; pairs >> duration >> count; total_ += count) {
      counts_[duration] += count;
    }
  }

  [[nodiscard]] double percentile(double percent) const {
    uint64_t seen = 0;
    for (const auto& [duration, count] : counts_) {
      seen += count;
      if (100.0 * seen >= percent * total_) return duration;
    }
    fail("the workload timed no event");
  }

  [[nodiscard]] uint64_t count_between(uint64_t from, uint64_t below) const {
    uint64_t sum = 0;
    for (const auto& [duration, count] : counts_) {
      if (duration >= from && duration < below) sum += count;
    }
    return sum;
  }

 private:
  std::map<uint64_t, uint64_t> counts_;  // by nanoseconds
  uint64_t total_ = 0;
};

void print_histograms(const Histogram& untraced, const Both<Histogram>& traced) {
  constexpr std::string_view row = "  {:>18} {:>10} {:>10} {:>10}\n";
  constexpr uint64_t last = 65536;
  fmt::print(row, "iterations of", "untraced", "tracer", "LTTng");
  for (uint64_t from = 0; from <= last; from = std::max<uint64_t>(32, 2 * from)) {
    const uint64_t below = from == last ? UINT64_MAX : std::max<uint64_t>(32, 2 * from);
    fmt::print(row, fmt::format("{} ns and up", from), untraced.count_between(from, below),
               traced[ours].count_between(from, below), traced[lttng].count_between(from, below));
  }
}

// Each tracer as it is set up for real time. The timer is in microseconds.
void start_session(const Contender& contender, const Arguments& options) {
  contender.control(
      {"create", "bench", "-o", contender.environment().path(contender.name() + "-trace")});
  Arguments channel{"enable-channel",    "-u", "bench", "--subbuf-size=4M", "--num-subbuf=4",
                    "--read-timer=10000"};
  channel.insert(channel.end(), options.begin(), options.end());
  contender.control(channel);
  contender.control({"enable-event", "-u", "-c", "bench", "bench:*"});
  contender.control({"start"});
}

// A dropped event is cheaper than a recorded one, and so is one that was never enabled.
void end_session(const Contender& contender) {
  constexpr uint64_t min_payload = sizeof(uint32_t) + sizeof(int64_t);
  contender.control({"stop"});
  if (const uint64_t lost = contender.lost_events()) {
    fail("{} lost {} events; run again on a quieter machine", contender.name(), lost);
  }
  contender.control({"destroy"});
  const std::string folder = contender.environment().path(contender.name() + "-trace");
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.is_regular_file()) bytes += file.file_size();
  }
  std::filesystem::remove_all(folder);
  if (bytes < (warm_up_rounds + rounds) * events_a_round * min_payload) {
    fail("{} reports no loss, but wrote only {} bytes", contender.name(), bytes);
  }
}

Process start_workload(const Environment& environment, std::string_view name) {
  Process workload(environment.command({environment.workload(name)}));
  workload.read_line();
  Histogram ignored;
  for (int round = 0; round < warm_up_rounds; ++round) ignored.add_round(workload);
  return workload;
}

void measure_latency(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  environment.write_and_remove(gibibyte / 4);
  start_session(*contenders[ours], {"--prefault"});
  start_session(*contenders[lttng], {});
  Process plain = start_workload(environment, "unlinked");
  Both<Process> workloads{start_workload(environment, "tracer"),
                          start_workload(environment, "lttng")};

  Histogram untraced;
  Both<Histogram> traced;
  for (int round = 0; round < rounds; ++round) {
    untraced.add_round(plain);
    for (const size_t side : sides) traced[side].add_round(workloads[side]);
  }
  for (const auto& contender : contenders) end_session(*contender);

  const auto added = [&](double percent) {
    const double base = untraced.percentile(percent);
    return Figures{traced[ours].percentile(percent) - base,
                   traced[lttng].percentile(percent) - base};
  };
  Report::without_target("latency: added to a pinned loop, p50", "ns", added(50));
  Report::without_target("latency: added, p99", "ns", added(99));
  report.lower_by(3, "latency: added, p99.9", "ns", added(99.9));
  Report::without_target("latency: added, p99.99", "ns", added(99.99));
  print_histograms(untraced, traced);
}

const Measure latency("latency",
                      "a histogram of a pinned loop that emits an event each microsecond",
                      measure_latency);

}  // namespace
}  // namespace tracer::bench
