// The code that the README and the guides show. tests/manuals/guides runs their commands.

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

TEST_F(Documentation, EveryCBlockCompiles) {
  constexpr const char* taken_for_granted = R"(
      #define _GNU_SOURCE
      #include <pthread.h>
      #include <sched.h>
      #include <tracer/tracepoint.h>
      struct frame { int state; uint8_t source[6]; const void* body; size_t body_size; };
      struct job { uint64_t span; };
      struct connection { struct connection* next; uint32_t id; const char* peer; };
      struct server { pthread_mutex_t lock; struct connection* first; };
      void write_uid_map(void);
      )";
  std::vector<std::string> pages{"README.md"};
  for (const auto& file : fs::directory_iterator(TRACER_SOURCE_FOLDER "/docs")) {
    if (file.path().extension() == ".md") pages.push_back("docs" / file.path().filename());
  }
  size_t compiled = 0;
  for (const std::string& name : pages) {
    for (const std::string& block : blocks(page(name), "c")) {
      std::ofstream(path("block.c")) << taken_for_granted << block;
      const Result result =
          run(command({"cc", "-c", "-std=c11", "-Wall", "-Wextra", "-Werror",
                       std::string("-I") + TRACER_SOURCE_FOLDER "/include", "block.c"}));
      EXPECT_EQ(result.status, 0) << name << '\n' << result.err;
      ++compiled;
    }
  }
  EXPECT_GE(compiled, 7U);
}

}  // namespace
}  // namespace tracer::test
