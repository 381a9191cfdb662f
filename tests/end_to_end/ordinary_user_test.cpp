#include "tests/support/fixture.h"

namespace tracer::test {
namespace {

using OrdinaryUser = TracerTest;

TEST_F(OrdinaryUser, RunsAnInstrumentedProgramWithoutADaemon) {
  use_ordinary_user();
  EXPECT_EQ(run_ok(command({"id", "-u"})).out, std::to_string(ordinary_user()) + "\n");
  Process emitter = start_emitter();
  EXPECT_EQ(emitter.ask("enabled info"), "no");
  EXPECT_EQ(emitter.ask("info 10"), "done");
  EXPECT_EQ(emitter.wait().status, 0);
}

}  // namespace
}  // namespace tracer::test
