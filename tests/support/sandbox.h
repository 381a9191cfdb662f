#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

namespace tracer::test {

// An instance of the tracer with a scratch TRACER_HOME, which is also the HOME and the working
// directory of what runs in it. The destructor stops the daemon, and fails the test if the daemon
// does not end or a sanitizer has reported. TRACER_TEST_RACES names a folder from
// tests/races/build, whose programs are then used.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  // From here on everything runs as a user other than root. Under root that is ordinary_user(),
  // with copies of the programs, since the build folder may be closed to it.
  void use_ordinary_user();

  // Applies to every later command; nullopt removes the variable.
  void set_variable(const std::string& name, std::optional<std::string> value);

  [[nodiscard]] std::string home() const { return home_; }
  [[nodiscard]] std::string path(std::string_view name) const { return home_ / name; }
  [[nodiscard]] std::string tool(std::string_view name) const;     // in bin/
  [[nodiscard]] std::string program(std::string_view name) const;  // from tests/programs/

  // To adjust and pass to Process or run().
  [[nodiscard]] Command command(Arguments arguments) const;
  [[nodiscard]] Command tracer_command(Arguments arguments) const;

  // `tracer ARGUMENTS...`; tracer_ok throws unless it succeeds.
  Result tracer(Arguments arguments);
  Result tracer_ok(Arguments arguments);

  // A program from tests/programs/; run_program throws unless it succeeds.
  Result run_program(std::string_view name, Arguments arguments = {});
  Process start_program(std::string_view name, Arguments arguments = {});
  // An emitter that has reached main() and waits for commands.
  Process start_emitter();

  [[nodiscard]] std::optional<pid_t> daemon_pid() const;
  [[nodiscard]] std::string daemon_log() const;

 private:
  void watch_for_races(const char* programs);
  void stop_daemon();

  ScratchFolder scratch_;
  std::filesystem::path home_ = scratch_.path() / "home";
  std::filesystem::path races_ = scratch_.path() / "races";  // a report for each process
  std::filesystem::path build_ = TRACER_BUILD_FOLDER;
  Command defaults_;
};

}  // namespace tracer::test
