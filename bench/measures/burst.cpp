// Events as real programs emit them: a few hundred, and then a pause. Each sample has a new
// process, and a new session with the default options.

#include <filesystem>

#include "bench/driver/default_session.h"
#include "bench/driver/measure.h"
#include "bench/driver/recording.h"

namespace tracer::bench {
namespace {

constexpr int rounds = 15;
constexpr uint64_t bursts = 100;

struct Run {
  std::string_view command = "bursts";
  uint64_t count = bursts;
  uint64_t text_length = 0;

  // The first burst of a process pays for what happens only once.
  double on(Workload& workload) const {
    workload.run(command, 1, text_length);
    return workload.run(command, count, text_length).ns_per_event();
  }
};

double under_tracer(const Contender& tracer, const Run& run) {
  const DefaultSession session(tracer, "bench");
  Workload workload(tracer.environment(), "tracer");
  const double cost = run.on(workload);
  session.expect(workload.emitted());
  return cost;
}

double under_peer(const Environment& environment, std::string_view peer, const Run& run) {
  if (!std::filesystem::exists(environment.workload(peer)))
    fail("{} is missing; install micromamba, or name a prefix in TRACER_BENCH_PEERS", peer);
  Command command = environment.command({environment.workload(peer)});
  if (peer == "tracy") command.arguments.insert(command.arguments.begin(), {"unshare", "-rn"});
  Workload workload(std::move(command));
  // A peer's reader first calibrates its clock, and meanwhile its queue would have to grow.
  workload.run("span", 1, 1);
  sleep_ns(300 * millisecond);
  return run.on(workload);
}

Figures beside(const Contender& tracer, std::string_view peer, const Run& run) {
  return interleaved_medians(rounds, [&](size_t side) {
    return side == ours ? under_tracer(tracer, run) : under_peer(tracer.environment(), peer, run);
  });
}

void measure_burst(const Environment& environment, Report& report) {
  const auto tracer = start_tracer(environment);
  report.lower_by(1, "burst: two integers, beside Quill", "ns", beside(*tracer, "quill", {}));
  report.lower_by(1, "burst: with a 32-byte string, beside Quill", "ns",
                  beside(*tracer, "quill", {.text_length = 32}));
  for (const uint64_t length : {128, 1024}) {
    Report::without_target(fmt::format("burst: with a string of {} bytes, beside Quill", length),
                           "ns", beside(*tracer, "quill", {.count = 20, .text_length = length}));
  }
  report.lower_by(1, "burst: a span, beside a zone of Tracy", "ns",
                  beside(*tracer, "tracy", {.command = "span-bursts"}));
}

void measure_cold(const Environment& environment, Report& /*report*/) {
  const auto tracer = start_tracer(environment);
  Run run{.command = "cold", .count = 300};
  Samples timing;
  for (int round = 0; round < 5; ++round)
    timing.push_back(under_peer(environment, "unlinked", run));
  Report::without_target("cold: no tracer, which is the timing itself", "ns", {median(timing)});
  Report::without_target("cold: two integers, beside Quill", "ns", beside(*tracer, "quill", run));
  run.text_length = 32;
  Report::without_target("cold: with a 32-byte string, beside Quill", "ns",
                         beside(*tracer, "quill", run));
}

// The default ring holds 1,048 bursts.
void measure_laps(const Contender& tracer, Report& report) {
  Samples first;
  Samples later;
  Samples faults;
  for (int round = 0; round < 5; ++round) {
    const DefaultSession session(tracer, "bench");
    Workload workload(tracer.environment(), "tracer");
    workload.run("bursts", 10, 0);
    const Burst lap = workload.run("bursts", 1000, 0);
    workload.run("bursts", 50, 0);
    first.push_back(lap.ns_per_event());
    faults.push_back(static_cast<double>(lap.page_faults));
    later.push_back(workload.run("bursts", 1000, 0).ns_per_event());
    session.expect(workload.emitted());
  }
  Report::without_target("cliffs: the first lap, beside the second", "ns",
                         {median(first), median(later)});
  report.at_most(1.2, "cliffs: the first lap over the second", "ratio",
                 {median(first) / median(later)});
  report.at_most(0, "cliffs: the writer's page faults in the first lap", "", {median(faults)});
}

void measure_cliffs(const Environment& environment, Report& report) {
  const auto tracer = start_tracer(environment);
  measure_laps(*tracer, report);
  const auto relative = [&](const auto& sample) {
    const Figures cost = interleaved_medians(
        rounds, [&](size_t side) { return side == ours ? sample() : under_tracer(*tracer, {}); });
    return Figures{cost.ours / cost.peer.value()};
  };
  report.at_most(1.2, "cliffs: an id over 4,094, over a low one", "ratio", relative([&] {
                   const DefaultSession session(*tracer, "bench");
                   Process crowd(environment.command({environment.workload("crowd"), "1", "4200"}));
                   crowd.read_line();
                   Workload workload(environment, "tracer");
                   const double cost = Run().on(workload);
                   session.expect(workload.emitted());
                   return cost;
                 }));
  report.at_most(1.7, "cliffs: two sessions over one", "ratio", relative([&] {
                   const DefaultSession other(*tracer, "other");
                   return under_tracer(*tracer, {});
                 }));
}

const Measure burst("burst", "events and spans in bursts, beside Quill and Tracy", measure_burst);
const Measure cold("cold", "one event with cold caches, beside Quill", measure_cold);
const Measure cliffs("cliffs", "a ring's first lap, a high event id and two sessions",
                     measure_cliffs);

}  // namespace
}  // namespace tracer::bench
