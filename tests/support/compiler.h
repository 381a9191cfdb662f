#pragma once

// Builds instrumented programs as a user would, with each supported compiler and language.

#include <array>
#include <ostream>
#include <string>

#include "tests/support/fixture.h"

namespace tracer::test {

struct Compiler {
  [[nodiscard]] bool is_cxx() const { return language == "c++"; }

  std::string_view name;  // in test names
  std::string_view program;
  std::string_view language;
  std::string_view standard;
};

std::ostream& operator<<(std::ostream& stream, const Compiler& compiler);

constexpr std::array<Compiler, 4> compilers{{{"gcc_c", "gcc", "c", "c11"},
                                             {"gcc_cxx", "g++", "c++", "c++17"},
                                             {"clang_c", "clang", "c", "c11"},
                                             {"clang_cxx", "clang++", "c++", "c++17"}}};

// Each event as "name field=value field=value", with the values as babeltrace2 prints them.
std::vector<std::string> lines(const std::vector<Event>& events);

class CompilerTest : public TracerTest, public testing::WithParamInterface<Compiler> {
 protected:
  // Writes a file in the sandbox and gives its path.
  std::string write_source(std::string_view name, std::string_view text);
  static std::string program_source(std::string_view name);  // in tests/programs/

  // Adds only the language and the include path.
  Result compile(const Arguments& arguments);
  // Links with libtracer under strict warnings, and throws on any. Gives the output's path.
  std::string build(std::string_view output, const Arguments& arguments,
                    const Arguments& libraries = {"-ltracer"});

  // `tracer record` of a command that must succeed, into a new folder.
  Trace record(const std::string& events, const Arguments& traced);
  // Calls `check` with the trace from each ring path.
  void record_on_both_paths(const std::string& events, const Arguments& traced,
                            const std::function<void(const Trace&)>& check);

 private:
  int traces_ = 0;
};

// For tests that run what they build.
class CompiledProgramTest : public CompilerTest {
 protected:
  void SetUp() override;
};

#define FOR_EACH_CXX_COMPILER(suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(Compilers, suite, testing::Values(compilers[1], compilers[3]), \
                           testing::PrintToStringParamName())
#define FOR_EACH_COMPILER(suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Compilers, suite, testing::ValuesIn(compilers), \
                           testing::PrintToStringParamName())

}  // namespace tracer::test
