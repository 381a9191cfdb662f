#include <sstream>

#include "bench/driver/measure.h"

namespace tracer::bench {
namespace {

void measure_module(const Environment& /*environment*/, Report& report) {
  // The first run fetches a kernel and builds LTTng's modules.
  std::istringstream lines(
      test::run_ok({.arguments = {TRACER_SOURCE_FOLDER "/bench/module/run", TRACER_BUILD_FOLDER},
                    .timeout_ns = 1800 * second})
          .out);
  std::map<std::string, double> added;
  for (std::string name; lines >> name;) lines >> added[name];

  report.lower_by(2, "module: a system call's entry or exit", "instr.",
                  {added.at("tracer"), added.at("lttng")});
  report.lower_by(2, "module: with tid, pid and procname", "instr.",
                  {added.at("tracer-contexts"), added.at("lttng-contexts")});
  report.at_most(200, "module: rejected by a filter", "instr.",
                 {added.at("tracer-rejected"), added.at("lttng-rejected")});
  Report::without_target("module: accepted by a filter", "instr.",
                         {added.at("tracer-accepted"), added.at("lttng-accepted")});
  Report::without_target("module: timed, and rejected by $duration", "instr.",
                         {added.at("tracer-timed-rejected")});
  Report::without_target("module: ftrace's raw_syscalls in its place", "instr.",
                         {added.at("ftrace")});
}

const Measure kernel_module("module", "instructions that the kernel module adds, in a guest",
                            measure_module);

}  // namespace
}  // namespace tracer::bench
