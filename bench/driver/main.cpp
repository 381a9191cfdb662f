#include <thread>

#include "bench/driver/measure.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::bench {
namespace {

void print_usage() {
  fmt::print("Usage: bench/run [MEASURE...]\n\nMeasures, all of them unless some are named:\n");
  for (const auto& [name, measure] : Measure::all()) {
    fmt::print("  {:<10} {}\n", name, measure->summary);
  }
  fmt::print("\nThe exit status is 1 if a target is missed or a measure fails.\n");
}

std::string first_line(const std::string& text, std::string_view start = "") {
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(start)) return line;
  }
  return "";
}

void print_setting() {
  const std::string model = first_line(read_file("/proc/cpuinfo").value_or(""), "model name");
  fmt::print("{} CPUs{}; {}; {} build\n{}\n\n", std::thread::hardware_concurrency(),
             model.substr(std::min(model.find(':'), model.size())),
             first_line(test::run_ok({.arguments = {"uname", "-sr"}}).out), TRACER_BUILD_TYPE,
             first_line(test::run_ok({.arguments = {"lttng", "--version"}}).out));
}

bool run_measures(Arguments names) {
  for (const std::string& name : names) {
    if (!Measure::all().contains(name)) {
      fail_usage("there is no measure {}; --help lists them", in_quotes(name));
    }
  }
  if (names.empty()) {
    for (const auto& entry : Measure::all()) names.emplace_back(entry.first);
  }
  print_setting();
  Report report;
  bool complete = true;
  for (const std::string& name : names) {
    try {
      Measure::all().at(name)->run(Environment(), report);
    } catch (const std::exception& error) {
      fmt::print(stderr, "bench: {} failed: {}\n", name, error.what());
      complete = false;
    }
  }
  fmt::print("\n{} of {} targets hold{}\n", report.targets() - report.missed(), report.targets(),
             complete ? "" : "; some were not measured");
  return complete && report.missed() == 0;
}

}  // namespace
}  // namespace tracer::bench

int main(int argc, char** argv) {
  const tracer::bench::Arguments arguments(argv + 1, argv + argc);
  try {
    if (arguments.empty() || (arguments[0] != "--help" && arguments[0] != "-h")) {
      return tracer::bench::run_measures(arguments) ? 0 : 1;
    }
    tracer::bench::print_usage();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    return dynamic_cast<const tracer::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
