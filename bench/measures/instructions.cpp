#include <sstream>

#include "bench/driver/measure.h"

namespace tracer::bench {
namespace {

constexpr const char* run_in_guest = TRACER_SOURCE_FOLDER "/tests/guest/run";
// In this guest a nanosecond is an instruction. At a real-time priority no daemon's are counted.
constexpr const char* script = R"(
  export PATH=$0/bin:$PATH TRACER_HOME=$HOME
  run() { printf '%s 50000 1\n' "$2" "$2" | chrt --fifo 50 "$0/bench/workloads/$1" | tail -n 1; }
  tracer -q create --no-output && tracer -q enable-channel -u --prefault ring
  tracer -q enable -u -c ring --all && tracer -q start
  run unlinked integers && run tracer integers && run tracer string
  tracer -q daemon stop
)";

void measure_instructions(const Environment& /*environment*/, Report& report) {
  std::istringstream answers(
      test::run_ok({.arguments = {run_in_guest, "--count-instructions", "6.12", "bash", "-ec",
                                  script, TRACER_BUILD_FOLDER},
                    .timeout_ns = 600 * second})
          .out);
  const auto next = [&] {
    std::string line;
    std::getline(answers, line);
    return std::stod(line.substr(line.find(' '))) / std::stod(line);
  };
  const double loop = next();
  report.at_most(60, "instructions: two integers", "instr.", {next() - loop});
  Report::without_target("instructions: with a 32-byte string", "instr.", {next() - loop});
}

const Measure instructions("instructions", "instructions that an event adds, in a guest",
                           measure_instructions);

}  // namespace
}  // namespace tracer::bench
