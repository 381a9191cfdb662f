#include "tests/support/compiler.h"

#include <fstream>

#include "lib/base/error.h"

namespace tracer::test {
namespace {

void append(Arguments& to, const Arguments& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Compiler& compiler) {
  return stream << compiler.name;
}

std::vector<std::string> lines(const std::vector<Event>& events) {
  std::vector<std::string> result;
  for (const Event& event : events) {
    std::string& line = result.emplace_back(event.name);
    for (const auto& [name, value] : event.fields.all) line += fmt::format(" {}={}", name, value);
  }
  return result;
}

std::string CompilerTest::write_source(std::string_view name, std::string_view text) {
  std::ofstream(path(name)) << text;
  return path(name);
}

std::string CompilerTest::program_source(std::string_view name) {
  return fmt::format("{}/tests/programs/{}", TRACER_SOURCE_FOLDER, name);
}

Result CompilerTest::compile(const Arguments& arguments) {
  const Compiler& compiler = GetParam();
  Arguments line{std::string(compiler.program), fmt::format("-x{}", compiler.language),
                 fmt::format("-std={}", compiler.standard),
                 fmt::format("-I{}/include", TRACER_SOURCE_FOLDER)};
  append(line, arguments);
  return run(command(line));
}

std::string CompilerTest::build(std::string_view output, const Arguments& arguments,
                                const Arguments& libraries) {
  const std::string folder = TRACER_BUILD_FOLDER "/lib";
  Arguments line{"-Wall",   "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wcast-qual",
                 "-Wundef", "-Werror", "-pthread",   "-o",       path(output)};
  if (GetParam().is_cxx()) append(line, {"-Wold-style-cast", "-Wzero-as-null-pointer-constant"});
  if (is_sanitized_build) line.emplace_back("-fsanitize=" TRACER_SANITIZE);
  append(line, arguments);
  append(line, {"-L" + folder, "-Wl,-rpath," + folder});
  for (const std::string& library : libraries) {
    if (!library.starts_with('-')) line.emplace_back("-xnone");  // a file, and no source
    line.push_back(library);
  }
  const Result result = compile(line);
  if (result.status != 0 || !result.err.empty()) fail("cannot build {}\n{}", output, result.err);
  return path(output);
}

Trace CompilerTest::record(const std::string& events, const Arguments& traced) {
  const std::string folder = path(fmt::format("trace{}", ++traces_));
  Arguments line{"record", "-o", folder, "-u", events, "--"};
  append(line, traced);
  tracer_ok(line);
  return read_trace(folder);
}

void CompilerTest::record_on_both_paths(const std::string& events, const Arguments& traced,
                                        const std::function<void(const Trace&)>& check) {
  for (const char* tunables : {"glibc.pthread.rseq=1", "glibc.pthread.rseq=0"}) {
    SCOPED_TRACE(tunables);
    set_variable("GLIBC_TUNABLES", tunables);
    check(record(events, traced));
  }
}

void CompiledProgramTest::SetUp() {
#ifdef __clang__
  constexpr bool built_by_clang = true;
#else
  constexpr bool built_by_clang = false;
#endif
  if (is_sanitized_build && GetParam().program.starts_with("clang") != built_by_clang) {
    GTEST_SKIP() << "libtracer needs the other compiler's sanitizer runtime";
  }
}

}  // namespace tracer::test
