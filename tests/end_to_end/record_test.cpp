#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

class RecordCommand : public EachUserTest {
 protected:
  // In the script $0 is the emitter and $1 is tracer.
  [[nodiscard]] Command record_script(const std::string& script,
                                      const std::string& folder = "trace") const {
    return tracer_command(
        {"record", "-o", folder, "--", "sh", "-c", script, program("emitter"), tool("tracer")});
  }

  // Returns once the emitter waits for commands.
  Process record_emitter(const std::string& folder = "trace") {
    Process recorder(record_script("exec \"$0\"", folder));
    recorder.read_line();
    return recorder;
  }
};

TRACER_TEST_EACH_USER(RecordCommand);

TEST_P(RecordCommand, RecordsEveryEventAndSumsUp) {
  const Result result = run_ok(record_script("echo out; \"$0\" info 2 other 1"));
  EXPECT_EQ(result.out, "out\n");
  EXPECT_THAT(result.err, AllOf(HasSubstr("3 events written"), HasSubstr(" 0 lost"),
                                HasSubstr(path("trace")), Not(HasSubstr("Warning"))));
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(0, 1, 2));
}

TEST_P(RecordCommand, TakesRuleChannelAndContextOptions) {
  const json session =
      json::parse(ok("record --json -u emitter:* -u other:* -x emitter:error --loglevel INFO "
                     "--context vpid,procname --subbuf-size 8k --num-subbuf 4 --overwrite " +
                     program("emitter") + " error 1 warning 1 debug 1 other 1")
                      .err);
  EXPECT_EQ(session["channels"][0]["spec"]["subbuffer_size"], 8192);
  EXPECT_EQ(session["channels"][0]["spec"]["overwrite"], true);
  const Trace trace = read_trace(session["output"]);
  ASSERT_THAT(trace.names(), ElementsAre("emitter:warning", "other:info"));
  EXPECT_EQ(trace.events[0].contexts.text("procname"), "emitter");
}

TEST_P(RecordCommand, LeavesTheCommandsOptionsAlone) {
  EXPECT_EQ(ok("record -o output echo -o --help -- x").out, "-o --help -- x\n");
}

TEST_P(RecordCommand, ExitsWithTheCommandsStatus) {
  EXPECT_EQ(run(record_script("exit 42", "a")).status, 42);
  EXPECT_EQ(run(record_script("\"$0\" info 1; kill -KILL $$", "b")).status, 128 + SIGKILL);
  EXPECT_EQ(read_trace(path("b")).events.size(), 1);
}

TEST_P(RecordCommand, LeavesNothingWhenTheCommandCannotRun) {
  run_ok(command({"sh", "-c", "mkdir kept && touch kept/plain"}));
  expect_refusal("record -o new/trace no-such-program", 127, "'no-such-program'");
  expect_refusal("record -o kept kept/plain", 126, "Permission denied");
  expect_refusal("record -o new --subbuf-size=2G touch ran", 2, "size");
  expect_refusal("record -o new --context=colour touch ran", 2, "colour");
  expect_refusal("record no-such-program", 127, "'no-such-program'");
  EXPECT_EQ(run_ok(command({"find", "kept", "tracer-traces"})).out,
            "kept\nkept/plain\ntracer-traces\n");
  EXPECT_FALSE(exists("new"));
  EXPECT_FALSE(exists("ran"));
  EXPECT_FALSE(daemon_pid());
}

TEST_P(RecordCommand, PassesOnSignalSettingsAndDescriptors) {
  for (const Arguments& probe :
       {Arguments{"grep", "^Sig[BI]", "/proc/self/status"}, Arguments{"ls", "/proc/self/fd"}}) {
    const auto output_under = [&](const Arguments& wrapper) {
      Arguments words{"sh",
                      "-c",
                      "exec \"$@\" 7</dev/null <&- 2>&-",
                      "sh",
                      "env",
                      "--ignore-signal=CHLD,HUP",
                      "--block-signal=USR1"};
      words.insert(words.end(), wrapper.begin(), wrapper.end());
      words.insert(words.end(), probe.begin(), probe.end());
      return run_ok(command(words)).out;
    };
    EXPECT_EQ(output_under({tool("tracer"), "record", "--"}), output_under({}));
  }
}

TEST_P(RecordCommand, ForwardsSignalsAndCompletesTheTrace) {
  for (const int number : {SIGTERM, SIGHUP, SIGINT}) {
    const std::string folder = std::to_string(number);
    Process recorder = record_emitter(folder);
    recorder.ask("info 2");
    recorder.signal(number);
    ASSERT_TRUE(eventually([&] { return !recorder.running(); }));
    const Result result = recorder.wait();
    EXPECT_EQ(result.status, 128 + number);
    EXPECT_THAT(result.err, HasSubstr("2 events written"));
    EXPECT_EQ(read_trace(path(folder)).events.size(), 2);
  }
}

TEST_P(RecordCommand, SurvivesControlCAtATerminal) {
  set_variable("SHELL", "/bin/sh");
  Process terminal(
      command({"script", "-qec",
               "exec " + tool("tracer") + " record -o trace " + program("emitter"), "/dev/null"}));
  terminal.read_line();
  terminal.write_line("info 2");
  while (!terminal.read_line().starts_with("done")) {
  }
  terminal.write_line("\x03");
  ASSERT_TRUE(eventually([&] { return !terminal.running(); }));
  const Result result = terminal.wait();
  EXPECT_EQ(result.status, 128 + SIGINT);
  EXPECT_THAT(result.out, HasSubstr("2 events written"));
}

TEST_P(RecordCommand, SeesDescendantsEvenOrphansAndNobodyElse) {
  Process stranger = start_emitter();
  // The orphan starts the emitter only after its parent has gone.
  Process recorder(
      record_script("mkfifo go ended; ( (read -r _ <go; setsid \"$0\" warning 1; echo >ended) & ); "
                    "echo >go; read -r _ <ended; \"$0\""));
  recorder.read_line();
  stranger.ask("error 1");
  emit("error 1");
  recorder.ask("info 1");
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(read_trace(path("trace")).names(), ElementsAre("emitter:warning", "emitter:info"));
}

TEST_P(RecordCommand, LeavesNoProcessBehind) {
  const json daemon = json::parse(run_ok(record_script("\"$1\" daemon status --json")).out);
  EXPECT_FALSE(open_process(daemon["sessiond_pid"]));
  EXPECT_FALSE(open_process(daemon["consumerd_pid"]));
}

TEST_P(RecordCommand, TwoAtOnceKeepApartAndTheLastEndsTheDaemon) {
  Process starter = record_emitter("a");
  Process follower = record_emitter("b");
  starter.ask("info 1");
  EXPECT_EQ(starter.wait().status, 0);
  follower.ask("error 1");
  EXPECT_EQ(follower.wait().status, 0);
  EXPECT_FALSE(daemon_pid());
  EXPECT_THAT(read_trace(path("a")).names(), ElementsAre("emitter:info"));
  EXPECT_THAT(read_trace(path("b")).names(), ElementsAre("emitter:error"));
}

TEST_P(RecordCommand, ManyRaceWithDaemonsThatComeAndGo) {
  const std::string loop =
      "for i in 1 2 3 4 5 6 7 8; do \"$0\" record \"$1\" info 7 2>&1 || exit; done | grep -c ' 7 "
      "events'";
  std::vector<Process> racers;
  while (racers.size() < 3)
    racers.emplace_back(command({"sh", "-c", loop, tool("tracer"), program("emitter")}));
  for (Process& racer : racers) EXPECT_EQ(racer.wait().out, "8\n");
  EXPECT_TRUE(eventually([&] { return !daemon_pid(); }));
}

TEST_P(RecordCommand, NeverEndsADaemonInUse) {
  run_ok(record_script("\"$1\" create mine", "a"));
  const auto daemon = daemon_pid();
  ASSERT_TRUE(daemon);
  run_ok(record_script("true", "b"));
  EXPECT_THAT(split(ok("list").out, '\n'), ElementsAre(HasSubstr("mine [inactive, current]")));
  ok("destroy");
  run_ok(record_script("true", "c"));
  EXPECT_EQ(daemon_pid(), daemon);
}

TEST_P(RecordCommand, WhenKilledItsTraceIsCompletedAndItsDaemonGoes) {
  Process recorder = record_emitter();
  recorder.ask("info 2");
  const Fd daemon = open_process(daemon_pid().value_or(0));
  recorder.signal(SIGKILL);
  ASSERT_TRUE(ends_within(daemon, default_timeout_ns));
  EXPECT_EQ(read_trace(path("trace")).events.size(), 2);
}

TEST_P(RecordCommand, SaysSoWhenTheDaemonIsStoppedUnderIt) {
  const Result result = run(record_script("\"$0\" info 1; \"$1\" -q daemon stop; echo survived"));
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "survived\n");
  EXPECT_THAT(result.err, HasSubstr("ended before the command"));
  EXPECT_EQ(read_trace(path("trace")).events.size(), 1);
}

}  // namespace
}  // namespace tracer::test
