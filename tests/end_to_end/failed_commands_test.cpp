#include <fstream>

#include "tests/end_to_end/capture_fixture.h"
#include "tests/end_to_end/unchanged_fixture.h"

namespace tracer::test {
namespace {

using FailedCommand = WithFailures<CaptureTest>;

TEST_F(FailedCommand, LeavesNoneOfItsGoodParts) {
  ok_each({"create flight --snapshot -o flight", "enable -u --all", "start"});
  start_with("");
  ok_each({"track -u --vpid 1", "enable-rotation --size 1G"});
  std::ofstream(path("file")) << "not a folder";
  expect_no_change("create t -o new/trace --shm-path file/rings", "file");
  expect_no_change("create s -o new/trace", "already exists");
  expect_no_change("set-session nowhere", "there is no session");
  expect_no_change("enable-channel -u fresh,c --subbuf-size 4k", "other options");
  expect_no_change("disable-channel -u c,missing", "no channel");
  expect_no_change("disable-event -u -c c *,missing", "no rule");
  expect_no_change("enable -u -c fresh emitter:info --filter $var.a>$var." + std::string(65, 'b'),
                   "cannot name a variable");
  expect_no_change("add-context -u -t vpid", "has started");
  expect_no_change("untrack -u --vpid 1,2", "not tracked");
  expect_no_change("set " + std::string(65, 'b') + " 2", "cannot name a variable");
  expect_no_change("disable-rotation --size --timer", "no --timer");
  expect_no_change("snapshot record -s flight --max-size 1", "no room");
  expect_no_change("snapshot record -s flight file/snapshots", "file");
  expect_no_change("snapshot add-output -s flight elsewhere", "has a snapshot output");
}

TEST_F(FailedCommand, AStartOpensNoChannel) {
  ok_each({"create s -o trace --shm-path rings", "enable -u -c first --all",
           "enable -u -c second --all"});
  const auto rings = std::filesystem::directory_iterator(path("rings"))->path();
  const auto obstacle = rings / fmt::format("second_u{}.ring", geteuid());
  std::ofstream(obstacle) << "in the way";
  expect_no_change("start", "cannot create");

  std::filesystem::remove(obstacle);
  ok_each({"add-context -u -t vpid", "start"});
  emit("info 3");
  const Trace trace = stop_and_read();
  ASSERT_EQ(trace.events.size(), 6U);
  for (const Event& event : trace.events) EXPECT_TRUE(event.contexts.has("vpid"));
}

TEST_F(FailedCommand, ARuleForANewChannelOfARunningSessionMakesNone) {
  start_with("--shm-path rings");
  const auto rings = std::filesystem::directory_iterator(path("rings"))->path();
  std::ofstream(rings / fmt::format("fresh_u{}.ring", geteuid())) << "in the way";
  expect_no_change("enable -u -c fresh --all --filter number>$var.limit", "cannot create");
  emit("info 3");
  expect_run(stop_and_read().numbers(), 0, 3);
}

TEST_F(FailedCommand, ARotationMovesNothing) {
  start_with("");
  emit("info 3");
  ok("stop");
  std::ofstream(path("trace/archives")) << "in the way";
  expect_no_change("rotate", "is a link or a file");
  std::filesystem::remove(path("trace/archives"));
  expect_run(read_trace(archive("rotate")).numbers(), 0, 3);
}

TEST_F(FailedCommand, ALoadLeavesTheSessionAndTheTriggerThatItWouldReplace) {
  start_with("");
  ok("add-trigger --name alarm --condition event-rule-matches -t user -n emitter:error --action "
     "notify");
  const std::string alarm =
      "add-trigger --name alarm --condition event-rule-matches -t user -n emitter:warning --action "
      "notify\n";
  std::ofstream(path("new.tracer")) << "create t -o new\n"
                                    << alarm << "disable-channel -u missing\n";
  expect_no_change("load ./new.tracer", "no channel");
  std::ofstream(path("same.tracer"))
      << "create s -o new\nadd-trigger --condition event-rule-matches -t user -n emitter:info "
         "--filter 'number > $var.a' --session=missing --action notify\n";
  expect_no_change("load --force ./same.tracer", "there is no session");
}

}  // namespace

}  // namespace tracer::test
