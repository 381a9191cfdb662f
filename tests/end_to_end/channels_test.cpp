#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

using Channels = EachUserTest;
TRACER_TEST_EACH_USER(Channels);

TEST_P(Channels, EachHasItsOwnRulesAndContexts) {
  ok_each({"create s -o trace", "enable-channel -u plain,rich", "enable -u -c plain emitter:*",
           "enable -u -c rich *:info", "add-context -u -c rich -t vtid", "start"});
  emit("error 1 info 1 other 1");
  std::vector<int64_t> plain;
  std::vector<int64_t> rich;
  for (const Event& event : stop_and_read().events) {
    (event.contexts.has("vtid") ? rich : plain).push_back(event.fields.number("number"));
  }
  EXPECT_THAT(plain, ElementsAre(0, 1));
  EXPECT_THAT(rich, ElementsAre(1, 2));
}

TEST_P(Channels, CanBePausedWhileRunning) {
  start_session();
  Process emitter = start_emitter();
  emitter.ask("info 1");
  ok("disable-channel -u channel0");
  emitter.ask("info 1");
  ok("enable-channel -u channel0");
  emitter.ask("info 1");
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(0, 2));
}

TEST_P(Channels, KeepTheirSettingsRoundedUp) {
  ok_each({"create s",
           "enable-channel -u c --subbuf-size=100k --num-subbuf=3 --overwrite --read-timer=250 "
           "--switch-timer=2s"});
  const json spec = json::parse(ok("status --json").out)["channels"][0]["spec"];
  EXPECT_EQ(spec["subbuffer_size"], 128 * 1024);
  EXPECT_EQ(spec["subbuffer_count"], 4);
  EXPECT_EQ(spec["overwrite"], true);
  EXPECT_EQ(spec["read_timer_ns"], 250 * microsecond);
  EXPECT_EQ(spec["switch_timer_ns"], 2 * second);
}

TEST_P(Channels, ABadRequestChangesNothing) {
  ok_each({"create s", "enable-channel -u c"});
  const std::string before = ok("status --json").out;
  expect_refusal("enable-channel -u d --subbuf-size=0", 2, "size");
  expect_refusal("enable-channel -u d --subbuf-size=2G", 2, "size");
  expect_refusal("enable-channel -u d --num-subbuf=0", 2, "sub");
  expect_refusal("enable-channel -u d --num-subbuf=5000", 2, "sub");
  expect_refusal("enable-channel -u d,../e", 2, "../e");
  expect_refusal("enable-channel -u d,c --subbuf-size=8k", 1, "'c'");
  expect_refusal("disable-channel -u c,d", 1, "'d'");
  expect_refusal("add-context -u -t vpid -t colour", 2, "colour");
  expect_refusal("list s -c d", 1, "'d'");
  EXPECT_EQ(ok("status --json").out, before);
}

TEST_P(Channels, TheSwitchTimerWritesEventsBeforeStop) {
  ok_each({"create s -o trace", "enable-channel -u c --switch-timer=10ms", "enable -u -a -c c",
           "start"});
  Process emitter = start_emitter();
  emitter.ask("info 3");
  ASSERT_TRUE(
      eventually([&] { return json::parse(ok("status --json").out)["totals"]["events"] == 3; }));
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0, 1, 2));
}

TEST_P(Channels, TheReadTimerDrainsFullSubbuffers) {
  ok_each({"create s -o trace",
           "enable-channel -u c --read-timer=10ms --subbuf-size=4k --num-subbuf=64",
           "enable -u -a -c c", "start"});
  Process emitter = start_emitter();
  emitter.ask("info 5000");
  EXPECT_TRUE(
      eventually([&] { return json::parse(ok("status --json").out)["totals"]["events"] > 0; }));
  EXPECT_EQ(stop_and_read().events.size(), 5000);
}

TEST_P(Channels, EveryContextHoldsTheTrueValue) {
  const std::vector<std::string> contexts = split(ok("add-context --list").out, '\n');
  ok_each(
      {"create s -o trace", "enable -u -a", "add-context -u -t " + join(contexts, ","), "start"});
  run_program("identity");
  const std::vector<Event> events = stop_and_read().events;
  ASSERT_EQ(events.size(), 2);
  EXPECT_NE(events[0].contexts["vtid"], events[1].contexts["vtid"]);
  for (const Event& event : events) {
    for (const char* name :
         {"vpid", "vtid", "vuid", "vgid", "pthread_id", "pid_ns", "mnt_ns", "cgroup_ns"}) {
      EXPECT_EQ(event.contexts.number(name), event.fields.number(name)) << name;
    }
    EXPECT_EQ(event.contexts.text("procname"), "identity");
    // The compiler may move the call to a cold part of the function, or to a helper beside it.
    EXPECT_LT(std::abs(event.contexts.number("ip") - event.fields.number("function")), 16384);
  }
}

}  // namespace
}  // namespace tracer::test
