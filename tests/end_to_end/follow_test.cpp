// `view --follow` prints every event once, or says how many it missed.

#include <fmt/core.h>

#include <regex>

#include "lib/base/file.h"
#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {
namespace {

class Follow : public EachRingTest {
 protected:
  // Its output goes to a file, so that it need not be read meanwhile. Returns after a first event.
  Process start_follower(const std::string& options) {
    Process follower(command(
        {"sh", "-c", fmt::format(R"(exec "$0" view --follow {} >seen)", options), tool("tracer")}));
    EXPECT_TRUE(eventually([&] { return !read_file(path("seen")).value_or("").empty(); }));
    return follower;
  }

  std::vector<int64_t> numbers_seen() {
    constexpr std::string_view label = "number = ";
    std::vector<int64_t> numbers;
    for (const std::string& line : split(read_file(path("seen")).value(), '\n')) {
      if (const size_t at = line.find(label); at != std::string::npos)
        numbers.push_back(std::stoll(line.substr(at + label.size())));
    }
    return numbers;
  }
};
TRACER_TEST_EACH_RING(Follow);

TEST_P(Follow, JoinsArchivesTheChunkAndTheTapWithoutASeam) {
  start_with("", "--tracefile-size 64k --switch-timer 2ms");
  ok(is_sanitized_build ? "enable-rotation --timer 200ms" : "enable-rotation --timer 10ms");
  Process steady = start_steady("5000");
  ASSERT_TRUE(eventually([&] { return json_of("status")["chunks"]["archived"] >= 3; }));
  Process follower = start_follower("--event steady:*");
  const uint64_t archived = json_of("status")["chunks"]["archived"];
  ASSERT_TRUE(eventually([&] { return json_of("status")["chunks"]["archived"] >= archived + 3; }));
  const int64_t emitted = std::stoll(steady.wait().out);
  ok("destroy");
  EXPECT_EQ(follower.wait().err, "");
  expect_run(numbers_seen(), 0, emitted);
}

TEST_P(Follow, ShowsTheEventsOfAWriterThatIsStoppedNowAndThen) {
  start_with("");
  Process steady = start_steady("200");
  Process follower = start_follower("--event steady:*");
  for (int round = 0; round < 5; ++round) {
    const Frozen stopped(steady.pid());
    sleep_ns(280 * millisecond);
  }
  steady.wait();
  const Trace trace = stop_and_read();
  EXPECT_EQ(follower.wait().err, "");
  EXPECT_EQ(numbers_seen(), trace.numbers());
}

TEST_P(Follow, ShowsWhatTheRingsLost) {
  start_with("", "--subbuf-size 4k --num-subbuf 2 --read-timer 1h");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 1");
  Process follower = start_follower("--event emitter:*");
  {
    const Frozen consumer(consumer_pid());
    emitter.ask("info 5000");
  }
  const Trace trace = stop_and_read();
  follower.wait();
  EXPECT_EQ(numbers_seen(), trace.numbers());
  EXPECT_THAT(read_file(path("seen")).value(),
              HasSubstr(fmt::format(" {} events lost on CPU", trace.discarded_events)));
}

TEST_P(Follow, CountsWhatItMissesWhileItIsStoppedAndNeedsNoOutput) {
  constexpr int large = 800;
  ok_each({"create s --no-output", "enable-channel -u c --blocking-timeout inf",
           "enable -u -c c emitter:*", "start"});
  Process follower(tracer_command({"view", "--follow", "--event", "emitter:text"}));
  Process emitter = start_pinned_emitter();
  const std::string tap = "/memfd:tracer-tap";
  ASSERT_TRUE(eventually([&] {
    return run(command({"ls", "-l", fmt::format("/proc/{}/fd", consumer_pid())})).out.find(tap) !=
           std::string::npos;
  }));
  {
    const Frozen stopped(follower.pid());
    for (int count = 0; count < large; ++count) emitter.ask("text 200000");
    ok("stop");
  }
  int printed = 0;
  while (follower.next_line()) ++printed;
  const std::string warnings = follower.wait().err;
  std::smatch missed;
  ASSERT_TRUE(std::regex_search(warnings, missed, std::regex("missed (\\d+) events, since it was")))
      << warnings;
  EXPECT_EQ(printed + std::stoi(missed[1]), large);
}

}  // namespace
}  // namespace tracer::test
