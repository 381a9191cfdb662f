#include "tests/support/sandbox.h"

#include <gtest/gtest.h>
#include <sys/personality.h>

#include <csignal>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/unix_socket.h"
#include "lib/protocol/rendezvous.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

Arguments prefixed(std::string program, Arguments arguments) {
  arguments.insert(arguments.begin(), std::move(program));
  return arguments;
}

}  // namespace

Sandbox::Sandbox() {
  fs::create_directory(home_);
  fs::permissions(home_, fs::perms(0755));
  defaults_.folder = home_;
  defaults_.environment = {
      {rendezvous::home_variable, home()},
      {"HOME", home()},
      {"TRACER_DISABLE", std::nullopt},
      // On a loaded machine the default wait could pass, and the first events would be missing.
      {"TRACER_REGISTER_TIMEOUT", std::to_string(default_timeout_ns / 2 / millisecond)},
  };
  if (const char* programs = getenv("TRACER_TEST_RACES")) watch_for_races(programs);
}

void Sandbox::watch_for_races(const char* programs) {
  build_ = programs;
  fs::create_directory(races_);
  fs::permissions(races_, fs::perms::all);
  // In files, since not every daemon has a log. A race leaves the exit status alone.
  set_variable("TSAN_OPTIONS",
               "atexit_sleep_ms=0 exitcode=0 log_path=" + (races_ / "report").string());
  // Older sanitizers cannot cope with the address randomisation of newer kernels.
  personality(ADDR_NO_RANDOMIZE);
}

Sandbox::~Sandbox() {
  EXPECT_NO_THROW(stop_daemon());
  const std::string log = daemon_log();
  EXPECT_FALSE(has_sanitizer_report(log));
  std::error_code absent;
  for (const auto& report : fs::directory_iterator(races_, absent))
    ADD_FAILURE() << read_file(report.path()).value_or("");
  if (testing::Test::HasFailure() && !log.empty()) std::cerr << "The daemon's log:\n" << log;
}

void Sandbox::stop_daemon() {
  const std::optional<pid_t> pid = daemon_pid();
  if (!pid) return;
  const Fd daemon = open_process(*pid);
  send_signal(daemon, SIGCONT);
  Process stop(tracer_command({"daemon", "stop"}));
  if (ends_within(daemon, default_timeout_ns)) {
    stop.wait();
    return;
  }
  send_signal(daemon, SIGKILL);
  fail("the daemon did not stop\n{}", stop.errors_so_far());
}

void Sandbox::use_ordinary_user() {
  if (geteuid() != 0 || defaults_.user) return;
  for (const char* folder : {"bin", "lib", "tests/programs"}) {
    scratch_.copy_programs(build_, folder);
  }
  build_ = scratch_.path();
  if (chown(home_.c_str(), ordinary_user(), ordinary_user()) != 0)
    fail_errno("cannot give away {}", home());
  defaults_.user = ordinary_user();
  set_variable("LD_LIBRARY_PATH", build_ / "lib");
}

void Sandbox::set_variable(const std::string& name, std::optional<std::string> value) {
  defaults_.environment[name] = std::move(value);
}

std::string Sandbox::tool(std::string_view name) const { return build_ / "bin" / name; }

std::string Sandbox::program(std::string_view name) const {
  return build_ / "tests/programs" / name;
}

Command Sandbox::command(Arguments arguments) const {
  Command result = defaults_;
  result.arguments = std::move(arguments);
  return result;
}

Command Sandbox::tracer_command(Arguments arguments) const {
  return command(prefixed(tool("tracer"), std::move(arguments)));
}

Result Sandbox::tracer(Arguments arguments) { return run(tracer_command(std::move(arguments))); }

Result Sandbox::tracer_ok(Arguments arguments) {
  return run_ok(tracer_command(std::move(arguments)));
}

Result Sandbox::run_program(std::string_view name, Arguments arguments) {
  return run_ok(command(prefixed(program(name), std::move(arguments))));
}

Process Sandbox::start_program(std::string_view name, Arguments arguments) {
  return Process(command(prefixed(program(name), std::move(arguments))));
}

Process Sandbox::start_emitter() {
  Process emitter = start_program("emitter");
  emitter.read_line();
  return emitter;
}

std::optional<pid_t> Sandbox::daemon_pid() const {
  const Fd socket =
      connect_socket(path(rendezvous::folder_in_home).c_str(), rendezvous::command_socket);
  if (!socket) return std::nullopt;
  return peer_credentials(socket.get()).pid;
}

std::string Sandbox::daemon_log() const {
  return read_file(home_ / rendezvous::folder_in_home / "log").value_or("");
}

}  // namespace tracer::test
