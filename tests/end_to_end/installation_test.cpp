#include <filesystem>

#include "tests/support/fixture.h"

namespace tracer::test {
namespace {

constexpr const char* outside_project = TRACER_SOURCE_FOLDER "/tests/outside";

class Installation : public TracerTest {
 protected:
  void SetUp() override {
    if (is_sanitized_build) {
      GTEST_SKIP() << "an outside program cannot link a sanitized library";
    }
    // Installed under one prefix and used under another, which no absolute path survives.
    run_ok(command({TRACER_CMAKE, "--install", TRACER_BUILD_FOLDER, "--prefix", path("first")}));
    std::filesystem::rename(path("first"), prefix());
  }

  [[nodiscard]] std::string prefix() const { return path("moved"); }
  [[nodiscard]] std::string libraries() const { return prefix() + "/" TRACER_INSTALL_LIBDIR; }

  void compile_with(const std::string& flags) {
    set_variable("PKG_CONFIG_PATH", libraries() + "/pkgconfig");
    run_ok(command({"sh", "-c", "cc \"$0/outside.c\" -o outside " + flags, outside_project}));
  }

  void expect_recorded(const std::string& program) {
    const std::string trace = path(program + "-trace");
    run_ok(command(
        {prefix() + "/bin/tracer", "record", "-o", trace, "-u", "outside:*", "--", path(program)}));
    EXPECT_THAT(read_trace(trace).numbers(), testing::ElementsAre(42)) << program;
  }
};

TEST_F(Installation, PkgConfigLinksTheSharedLibrary) {
  compile_with("$(pkg-config --cflags --libs tracer)");
  set_variable("LD_LIBRARY_PATH", libraries());
  expect_recorded("outside");
}

TEST_F(Installation, PkgConfigLinksAStaticProgram) {
  compile_with("-static $(pkg-config --static --cflags --libs tracer)");
  expect_recorded("outside");
}

TEST_F(Installation, CMakePackageLinksBothLibraries) {
  run_ok(command({TRACER_CMAKE, "-S", outside_project, "-B", "outside", "-G",
                  TRACER_CMAKE_GENERATOR, "-DCMAKE_PREFIX_PATH=" + prefix()}));
  run_ok(command({TRACER_CMAKE, "--build", "outside"}));
  expect_recorded("outside/with_shared");
  expect_recorded("outside/with_static");
}

}  // namespace
}  // namespace tracer::test
