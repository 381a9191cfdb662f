#include "bench/driver/kernel_tracer.h"

#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::bench {

bool may_trace_kernel(std::string_view measure) {
  if (geteuid() != 0) fmt::print("{}: not measured, since it needs root\n", measure);
  return geteuid() == 0;
}

KernelTracer::KernelTracer(const Environment& environment) : tool_(environment.tool("tracer")) {
  const AwayFromWriter away;
  control("daemon start");
  daemon_ = nlohmann::json::parse(control("daemon status --json")).at("sessiond_pid");
}

KernelTracer::~KernelTracer() {
  try {
    control("daemon stop");
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

Command KernelTracer::command(Arguments arguments) const {
  return {.arguments = std::move(arguments),
          .environment = {{"HOME", home_.path()}, {"TRACER_HOME", home_.path()}, {"LC_ALL", "C"}},
          .folder = home_.path()};
}

Arguments KernelTracer::tracer_arguments(std::string_view line) const {
  Arguments arguments = split(line, ' ');
  arguments.insert(arguments.begin(), tool_);
  return arguments;
}

std::string KernelTracer::control(std::string_view line) const {
  return test::run_ok(command(tracer_arguments(line))).out;
}

Process KernelTracer::start_shell(Arguments prefix, const std::string& script) const {
  prefix.insert(
      prefix.end(),
      {"sh", "-ec", fmt::format("echo ready; while read -r _; do {}; echo done; done", script)});
  Process shell(command(std::move(prefix)));
  shell.read_line();
  return shell;
}

Process KernelTracer::record_shell(std::string_view options, const std::string& script) const {
  return start_shell(tracer_arguments(fmt::format("record -o trace {} --", options)), script);
}

Process KernelTracer::plain_shell(const std::string& script) const {
  return start_shell({}, script);
}

void KernelTracer::start_session(pid_t pid, std::string_view rule) const {
  control("create bench -o trace");
  control(fmt::format("track -k --pid {}", pid));
  control(fmt::format("enable -k {}", rule));
  control("start");
}

void KernelTracer::clean_up(const test::BpfPrograms& programs) const {
  if (!test::eventually_unloaded(programs)) fail("the session's eBPF programs stay attached");
  std::filesystem::remove_all(path("trace"));
}

}  // namespace tracer::bench
