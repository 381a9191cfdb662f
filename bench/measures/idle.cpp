#include <fmt/core.h>

#include <filesystem>

#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/file.h"

namespace tracer::bench {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t watched_seconds = 5;

// A number from the status file in a folder of /proc; 0 if the process has gone.
double status_value(const fs::path& folder, std::string_view key) {
  const std::string status = read_file(folder / "status").value_or("");
  const std::string label = fmt::format("\n{}:", key);
  const size_t at = status.find(label);
  return at == std::string::npos ? 0 : std::stod(status.substr(at + label.size()));
}

// The folders in /proc of a process and its descendants.
std::vector<fs::path> family_of(pid_t pid) {
  std::vector<fs::path> family{fmt::format("/proc/{}", pid)};
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    if (entry.is_symlink() || status_value(entry, "PPid") != pid) continue;
    for (fs::path& member : family_of(std::stoi(entry.path().filename()))) {
      family.push_back(std::move(member));
    }
  }
  return family;
}

// A thread that wakes goes back to sleep, which is a voluntary switch.
double sleeps_of(const fs::path& process) {
  double sleeps = 0;
  for (const fs::directory_entry& thread : fs::directory_iterator(process / "task")) {
    sleeps += status_value(thread, "voluntary_ctxt_switches");
  }
  return sleeps;
}

void report_idle(const Contenders& contenders, std::string_view situation, Report& report) {
  sleep_ns(second);
  Both<std::map<fs::path, double>> sleeps_before;
  for (const size_t side : sides) {
    for (const fs::path& daemon : family_of(contenders[side]->session_daemon())) {
      sleeps_before[side][daemon] = sleeps_of(daemon);
    }
  }
  sleep_ns(watched_seconds * second);
  Both<double> wakeups{};
  Both<double> resident{};
  for (const size_t side : sides) {
    for (const auto& [daemon, before] : sleeps_before[side]) {
      wakeups[side] = std::max(wakeups[side], (sleeps_of(daemon) - before) / watched_seconds);
      // Rings are shared memory, which these two leave out.
      resident[side] += (status_value(daemon, "RssAnon") + status_value(daemon, "RssFile")) / 1024;
    }
  }
  report.at_most(1, fmt::format("idle: {}, the busiest daemon", situation), "wake-ups/s",
                 {wakeups[ours], wakeups[lttng]});
  report.at_most(16, fmt::format("idle: {}, all daemons, rings aside", situation), "MiB",
                 {resident[ours], resident[lttng]});
}

void measure_idle(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  report_idle(contenders, "no session", report);
  const Both<Recording> recordings{Recording(*contenders[ours]), Recording(*contenders[lttng])};
  report_idle(contenders, "session running", report);
}

const Measure idle("idle", "the daemons' wake-ups and resident memory at rest", measure_idle);

}  // namespace
}  // namespace tracer::bench
