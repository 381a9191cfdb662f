#include <gtest/gtest-spi.h>

#include "tests/support/fixture.h"

namespace tracer::test {
namespace {

TEST(PlantedRace, InEitherDaemonFailsTheTest) {
  const char* folder = getenv("TRACER_TEST_RACES");
  if (folder == nullptr) GTEST_SKIP() << "this test runs only under ThreadSanitizer";
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    Sandbox sandbox;
    Command launch = sandbox.command({sandbox.tool("tracer-sessiond")});
    launch.environment["LD_PRELOAD"] = folder + std::string("/planted_race.so");
    // The symbolizer would inherit the library, and could not load it.
    launch.environment.at("TSAN_OPTIONS").value() += " symbolize=0";
    Process daemon(launch);
    if (eventually([&] { return sandbox.daemon_pid().has_value(); }))
      sandbox.tracer_ok({"record", "-o", "trace", "--", "true"});
    sandbox.tracer_ok({"daemon", "stop"});
    daemon.wait();
  }
  std::string reports;
  for (int index = 0; index < failures.size(); ++index)
    reports += failures.GetTestPartResult(index).message();
  EXPECT_EQ(failures.size(), 2) << reports;
  for (const char* word : {"data race", "planted_race.so", "tracer-sessiond", "tracer-consumerd"})
    EXPECT_THAT(reports, testing::HasSubstr(word));
}

}  // namespace
}  // namespace tracer::test
