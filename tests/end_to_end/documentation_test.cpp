// What the README and the guides show.

#include <fstream>

#include "lib/base/file.h"
#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

std::string page(const std::string& name) {
  return read_file(TRACER_SOURCE_FOLDER "/" + name).value();
}

std::vector<std::string> blocks(const std::string& text, const std::string& language) {
  std::vector<std::string> found;
  const std::string fence = "```" + language + "\n";
  for (size_t at = text.find(fence); at != std::string::npos; at = text.find(fence, at)) {
    at += fence.size();
    found.push_back(text.substr(at, text.find("```", at) - at));
  }
  return found;
}

using Documentation = CommandTest;

TEST_F(Documentation, TheFirstProgramOfEachPageIsRecordedAsShown) {
  if (is_sanitized_build) GTEST_SKIP() << "an outside program cannot link a sanitized library";
  run_ok(command({TRACER_CMAKE, "--install", TRACER_BUILD_FOLDER, "--prefix", path("prefix")}));
  const std::string libraries = path("prefix/" TRACER_INSTALL_LIBDIR);
  set_variable("PKG_CONFIG_PATH", libraries + "/pkgconfig");
  set_variable("LD_LIBRARY_PATH", libraries);
  set_variable("PATH", path("prefix/bin") + ":" + getenv("PATH"));
  for (const auto& [name, language] :
       {std::pair("README.md", "console"), {"docs/instrumenting.md", "sh"}}) {
    fs::remove_all(path("trace"));
    std::ofstream(path("shop.c")) << blocks(page(name), "c").at(0);
    std::string script;
    for (std::string line : split(blocks(page(name), language).at(0), '\n')) {
      if (line.starts_with("$ ")) line.erase(0, 2);
      if (line.starts_with("cc ") || line.starts_with("tracer ")) script += line + '\n';
    }
    EXPECT_THAT(run_ok(command({"sh", "-ec", script})).out,
                HasSubstr(R"(shop:checkout: order = 7, cents = 1250, path = "/cart")"))
        << name;
  }
}

// Many would trace the whole system, so the shell runs them with --help, which checks their
// options.
TEST_F(Documentation, EveryCommandLineParses) {
  std::string script =
      R"(tracer() { "$0" --help "$@" >/dev/null || echo "tracer $*"; echo -n .; })";
  for (const auto& file : fs::directory_iterator(TRACER_SOURCE_FOLDER "/docs")) {
    if (file.path().extension() != ".md") continue;
    for (const std::string& block : blocks(read_file(file.path()).value(), "sh")) {
      bool goes_on = false;
      for (const std::string& line : split(block, '\n')) {
        if (!goes_on && !line.starts_with("tracer ")) continue;
        goes_on = line.ends_with('\\');
        script += '\n' + line.substr(0, line.find("; sleep"));
      }
    }
  }
  const Result result = run_ok(command({"bash", "-c", script + "\nwait", tool("tracer")}));
  EXPECT_EQ(result.err, "");
  EXPECT_THAT(result.out, testing::MatchesRegex("\\.{50,}"));
}

}  // namespace
}  // namespace tracer::test
