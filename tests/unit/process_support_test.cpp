#include <gtest/gtest.h>

#include <csignal>

#include "lib/base/error.h"
#include "tests/support/process.h"

namespace tracer::test {
namespace {

TEST(ProcessSupport, CapturesBothStreamsAndTheStatus) {
  const Result result = run({.arguments = {"sh", "-c", "echo $WORD; echo two >&2; exit 3"},
                             .environment = {{"WORD", "one"}}});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "one\n");
  EXPECT_EQ(result.err, "two\n");
}

TEST(ProcessSupport, ConversesAndReportsASignal) {
  Process cat({.arguments = {"cat"}});
  EXPECT_EQ(cat.ask("hello"), "hello");
  cat.signal(SIGTERM);
  EXPECT_EQ(cat.wait().status, 128 + SIGTERM);
}

TEST(ProcessSupport, TimesOutAndKills) {
  Fd watched;
  {
    Process sleeper({.arguments = {"sleep", "1000"}, .timeout_ns = 10 * millisecond});
    watched = open_process(sleeper.pid());
    EXPECT_THROW(sleeper.wait(), Error);
    EXPECT_FALSE(ends_within(watched, 0));
  }
  EXPECT_TRUE(ends_within(watched, 0));
}

TEST(ProcessSupport, RefusesASanitizerReport) {
  EXPECT_THROW(run({.arguments = {"sh", "-c", "echo 'ERROR: AddressSanitizer: x' >&2"}}), Error);
}

}  // namespace
}  // namespace tracer::test
