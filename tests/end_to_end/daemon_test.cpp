#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

using DaemonCommand = EachUserTest;
TRACER_TEST_EACH_USER(DaemonCommand);

TEST_P(DaemonCommand, StartsTwoProcessesOnceAndWaitsForTheirEnd) {
  expect_refusal("daemon status", 1, "no daemon");
  ok("daemon start");
  const json status = json::parse(ok("daemon status --json").out);
  EXPECT_EQ(status["sessiond_pid"], daemon_pid().value_or(0));
  EXPECT_NE(status["sessiond_pid"], status["consumerd_pid"]);
  const Fd sessiond = open_process(status["sessiond_pid"]);
  const Fd consumerd = open_process(status["consumerd_pid"]);
  ASSERT_TRUE(sessiond && consumerd);

  ok("daemon start");
  EXPECT_EQ(json::parse(ok("daemon status --json").out), status);
  ok("daemon stop");
  EXPECT_TRUE(ends_within(sessiond, 0));
  EXPECT_TRUE(ends_within(consumerd, 0));
  expect_refusal("daemon status --json", 1, "no daemon");
  EXPECT_THAT(ok("daemon stop").err, HasSubstr("No daemon"));
}

TEST_P(DaemonCommand, StopCompletesTracesAndApplicationsFindTheNextDaemon) {
  start_session();
  Process emitter = start_emitter();
  emitter.ask("info 2");
  ok("daemon stop");
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0, 1));
  ok_each({"create s -o second", "enable -u -a", "start"});
  emitter.ask("info 1");
  ok("stop");
  EXPECT_THAT(read_trace(path("second")).numbers(), ElementsAre(2));
}

TEST_P(DaemonCommand, AKilledDaemonIsReplaced) {
  ok("daemon start");
  const Fd daemon = open_process(daemon_pid().value_or(0));
  send_signal(daemon, SIGKILL);
  ASSERT_TRUE(ends_within(daemon, default_timeout_ns));
  expect_refusal("daemon status", 1, "no daemon");
  start_session();
  emit("info 1");
  EXPECT_EQ(stop_and_read().events.size(), 1);
}

TEST_P(DaemonCommand, CommandsThatRaceShareOneDaemon) {
  std::vector<Process> racers;
  for (const char* name : {"a", "b", "c", "d", "e", "f"})
    racers.emplace_back(tracer_command({"create", name}));
  for (Process& racer : racers) {
    const Result result = racer.wait();
    EXPECT_EQ(result.status, 0) << result;
  }
  EXPECT_EQ(json::parse(ok("daemon status --json").out)["sessions"], racers.size());
}

TEST_P(DaemonCommand, KeepsNoDescriptorOfItsStarter) {
  // cat ends only when every writer has closed the pipe.
  EXPECT_THAT(run_ok(command({"sh", "-c", "\"$0\" create s 2>&1 7>&1 | cat", tool("tracer")})).out,
              HasSubstr("created"));
  EXPECT_TRUE(daemon_pid());
}

TEST_P(DaemonCommand, ListingLeavesNoDaemonBehind) {
  EXPECT_THAT(ok("list").err, HasSubstr("no sessions"));
  EXPECT_THAT(json::parse(ok("list --json").out)["sessions"], IsEmpty());
  Process emitter = start_emitter();
  EXPECT_THAT(ok("list -u").out,
              AllOf(HasSubstr("emitter (pid " + std::to_string(emitter.pid())),
                    HasSubstr("emitter:warning [WARNING]"), Not(HasSubstr("number"))));
  EXPECT_THAT(ok("list -u --fields").out, HasSubstr("    text: string\n"));
  EXPECT_EQ(json::parse(ok("list -u --json").out)["applications"][0]["pid"], emitter.pid());
  EXPECT_FALSE(daemon_pid());
}

TEST_P(DaemonCommand, TwoHomesNeverSeeEachOther) {
  Sandbox other;
  other.tracer_ok({"create", "s", "-o", "trace"});
  other.tracer_ok({"enable", "-u", "-a"});
  other.tracer_ok({"start"});
  start_session();
  emit("info 1");
  other.run_program("emitter", {"error", "1"});
  other.tracer_ok({"daemon", "stop"});
  EXPECT_THAT(read_trace(other.path("trace")).names(), ElementsAre("emitter:error"));
  EXPECT_THAT(stop_and_read().names(), ElementsAre("emitter:info"));
}

TEST_P(DaemonCommand, ADisabledApplicationIsNotSeen) {
  start_session();
  set_variable("TRACER_DISABLE", "1");
  Process emitter = start_emitter();
  emitter.ask("info 1");
  const std::filesystem::directory_iterator threads("/proc/" + std::to_string(emitter.pid()) +
                                                    "/task");
  EXPECT_EQ(std::distance(begin(threads), end(threads)), 1);
  EXPECT_EQ(ok("list -u").out, "");
  EXPECT_THAT(ok("stop").out, HasSubstr("0 events"));
}

TEST_P(DaemonCommand, SaysWhyItCannotStart) {
  run_ok(command({"touch", "file"}));
  set_variable("TRACER_HOME", path("file"));
  expect_refusal("daemon start", 1, path("file"));
}

}  // namespace
}  // namespace tracer::test
