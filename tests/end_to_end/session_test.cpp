#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

using Sessions = EachUserTest;
TRACER_TEST_EACH_USER(Sessions);

TEST_P(Sessions, AStartedSessionGetsTheFirstEventOfMain) {
  start_session();
  emit("info 3");
  const Result stopped = ok("stop");
  EXPECT_THAT(stopped.out,
              AllOf(HasSubstr("3 events written"), HasSubstr(" 0 lost"), HasSubstr(path("trace"))));
  EXPECT_EQ(stopped.err, "");
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0, 1, 2));
}

TEST_P(Sessions, ApplicationsMayStartAtAnyTime) {
  std::vector<Process> emitters;
  emitters.push_back(start_emitter());
  for (const char* step : {"daemon start", "create s -o trace", "enable -u -a", "start"}) {
    ok(step);
    emitters.push_back(start_emitter());
  }
  for (Process& emitter : emitters) emitter.ask("info 1");
  EXPECT_EQ(stop_and_read().events.size(), 5);
}

TEST_P(Sessions, RecordOnlyBetweenStartAndStop) {
  ok_each({"create s -o trace", "enable -u -a"});
  Process emitter = start_emitter();
  for (const char* step : {"start", "stop", "start", "stop"}) {
    emitter.ask("info 1");
    ok(step);
  }
  emitter.ask("info 1");
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 3));
}

TEST_P(Sessions, ManyRunAtOnceAndEndOneByOne) {
  constexpr size_t count = 12;
  Process emitter = start_emitter();
  for (size_t i = 0; i < count; ++i) {
    ok_each(
        {"create s" + std::to_string(i) + " -o t" + std::to_string(i), "enable -u -a", "start"});
  }
  EXPECT_EQ(json::parse(ok("list --json").out)["sessions"].size(), count);
  for (size_t i = 0; i < count; ++i) {
    emitter.ask("info 1");
    EXPECT_THAT(ok("destroy s" + std::to_string(i)).out, HasSubstr(counted(i + 1, "event")));
    EXPECT_EQ(read_trace(path("t" + std::to_string(i))).events.size(), i + 1);
  }
  EXPECT_EQ(ok("list").out, "");
}

TEST_P(Sessions, CommandsActOnTheCurrentOne) {
  ok_each({"create a", "create b", "start"});
  EXPECT_THAT(ok("list").out, AllOf(HasSubstr("a [inactive]"), HasSubstr("b [active, current]")));
  ok("set-session a");
  EXPECT_THAT(ok("status").out, HasSubstr("Session a [inactive]"));
  EXPECT_EQ(ok("destroy").out, "");
  expect_refusal("start", 1, "current session");
  const json destroyed = json::parse(ok("destroy --all --json").out)["sessions"];
  ASSERT_EQ(destroyed.size(), 1);
  EXPECT_EQ(destroyed[0]["name"], "b");
}

TEST_P(Sessions, NameAndFolderHaveDefaults) {
  const json session = json::parse(ok("create --json").out);
  const std::string folder = session["output"];
  EXPECT_THAT(folder, testing::StartsWith(path("tracer-traces/")));
  ok_each({"enable -u -a", "start " + session["name"].get<std::string>()});
  emit("info 2");
  const json totals = json::parse(ok("stop --json").out)["totals"];
  EXPECT_EQ(totals["events"], 2);
  EXPECT_EQ(totals["lost_events"], 0);
  EXPECT_EQ(read_trace(folder).events.size(), 2);
}

TEST_P(Sessions, WithoutOutputNothingIsKept) {
  ok_each({"create s --no-output", "enable -u -a", "start"});
  emit("info 2");
  EXPECT_THAT(ok("stop").out, HasSubstr("no output"));
  EXPECT_FALSE(exists("tracer-traces"));
}

TEST_P(Sessions, AnUnknownOneChangesNothing) {
  expect_refusal("start nowhere", 1, "'nowhere'");
  EXPECT_FALSE(daemon_pid());
  start_session();
  const std::string before = ok("list").out + ok("status").out;
  for (const std::string line :
       {"start", "stop", "destroy", "status", "list", "set-session", "enable -u a:b -s",
        "disable-event -u -a -s", "enable-channel -u c -s", "disable-channel -u channel0 -s",
        "add-context -u -t vpid -s", "track -u --vpid=1 -s"}) {
    expect_refusal(line + " nowhere", 1, "'nowhere'");
  }
  expect_refusal("create s -o second", 1, "'s'");
  EXPECT_FALSE(exists("second"));
  EXPECT_EQ(ok("list").out + ok("status").out, before);
}

TEST_P(Sessions, AnExistingTraceIsNeverOverwritten) {
  start_session();
  expect_refusal("create second -o trace", 1, path("trace"));
  emit("info 2");
  ok("destroy");
  const auto metadata = read_file(path("trace/ust/metadata"));
  expect_refusal("create second -o trace", 1, path("trace"));
  expect_refusal("record -o trace true", 1, path("trace"));
  EXPECT_EQ(read_file(path("trace/ust/metadata")), metadata);
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0, 1));
}

TEST_P(Sessions, TheTraceListsEachApplicationsLibraries) {
  Process early = start_emitter();
  start_session();
  Process late = start_emitter();
  const Trace trace = stop_and_read();
  for (const pid_t pid : {early.pid(), late.pid()}) {
    const std::string maps = read_file("/proc/" + std::to_string(pid) + "/maps").value_or("");
    std::vector<std::string> files;
    for (const Event& event : trace.state) {
      if (event.fields.number("vpid") != pid) continue;
      if (event.name == "tracer_state:process") {
        EXPECT_EQ(event.fields.text("executable"), program("emitter"));
        files.emplace_back("process");
      } else if (const std::string file = event.fields.text("path"); file.starts_with('/')) {
        EXPECT_THAT(run_ok(command({"readelf", "-n", file})).out,
                    HasSubstr("Build ID: " + event.fields.text("build_id") + "\n"));
        EXPECT_THAT(maps, HasSubstr(fmt::format("{:x}-", event.fields.number("base_address"))));
        files.push_back(file);
      }
    }
    EXPECT_THAT(files,
                AllOf(testing::Contains("process").Times(1), testing::Contains(program("emitter")),
                      testing::Contains(HasSubstr("/libc.so"))));
  }
}

using SessionOutput = CommandTest;

TEST_F(SessionOutput, AnUnwritableFolderChangesNothing) {
  use_ordinary_user();
  run_ok(command({"sh", "-c", "mkdir -m 555 closed && touch file"}));
  expect_refusal("create s -o closed/trace", 1, "Permission denied");
  expect_refusal("create s -o closed", 1, "Permission denied");
  expect_refusal("create s -o file/trace", 1, "Not a directory");
  expect_refusal("record -o closed/trace touch ran", 1, "Permission denied");
  EXPECT_FALSE(exists("ran"));
  EXPECT_FALSE(daemon_pid());
}

}  // namespace
}  // namespace tracer::test
