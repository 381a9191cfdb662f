#include <filesystem>

#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/units.h"

namespace tracer::bench {
namespace {

constexpr uint64_t trial_ns = 500 * millisecond;
constexpr uint64_t unpaced = 10'000'000'000;
constexpr uint64_t event_bytes = 16;
constexpr double million = 1e6;

struct Trial {
  double rate = 0;  // as reached, in events a second
  bool kept_all = false;
};

Trial try_rate(const Contender& contender, uint64_t rate) {
  contender.environment().write_and_remove(768 * mebibyte);
  Recording recording(contender);
  const Burst burst = recording.workload.run("paced", trial_ns, rate);
  return {second / burst.ns_per_event(), recording.session.stop(recording.workload.emitted())};
}

// Bisects below the writer's own top speed, unless even that loses nothing.
double highest_rate(const Contender& contender, decltype(try_rate) attempt = try_rate) {
  const Trial flat_out = attempt(contender, unpaced);
  if (flat_out.kept_all) return flat_out.rate;
  double kept = 0;
  double lost = flat_out.rate;
  for (int step = 0; step < 5; ++step) {
    const double rate = (kept + lost) / 2;
    const Trial trial = attempt(contender, static_cast<uint64_t>(rate));
    if (trial.kept_all) {
      kept = std::max(kept, trial.rate);
    } else {
      lost = rate;
    }
  }
  return kept;
}

Trial try_compressed_rate(const Contender& tracer, uint64_t rate) {
  const std::string folder = tracer.environment().path("compressed");
  tracer.control({"create", "-o", folder, "--compress"});
  tracer.control({"enable-channel", "-u", "--subbuf-size", "4M", "--num-subbuf", "4", "ring"});
  tracer.control({"enable", "-u", "-c", "ring", "bench:*"});
  tracer.control({"start"});
  const Burst burst = Workload(tracer.environment(), "tracer").run("paced", 4 * trial_ns, rate);
  tracer.control({"stop"});
  const Trial trial{second / burst.ns_per_event(), tracer.lost_events() == 0};
  tracer.control({"destroy"});
  std::filesystem::remove_all(folder);
  return trial;
}

double plain_write_rate(const Environment& environment) {
  constexpr uint64_t events = 32'000'000;
  environment.write_and_remove(events * event_bytes);
  return events / environment.write_and_remove(events * event_bytes);
}

void measure_rate(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  Samples plain;
  const Figures rate = interleaved_medians(3, [&](size_t side) {
    plain.push_back(plain_write_rate(environment) / million);
    return highest_rate(*contenders[side]) / million;
  });
  report.higher_by(3, "rate: into a file with no loss, one writer", "M events/s", rate);
  Report::without_target("rate: plain write() of 16 bytes an event, 4 MiB a call", "M events/s",
                         {median(plain)});
  Samples compressed;
  while (compressed.size() < 3)
    compressed.push_back(highest_rate(*contenders[ours], try_compressed_rate) / million);
  report.at_least(20, "rate: with --compress", "M events/s", {median(compressed)});
}

const Measure rate("rate", "the highest paced rate that loses nothing", measure_rate);

}  // namespace
}  // namespace tracer::bench
