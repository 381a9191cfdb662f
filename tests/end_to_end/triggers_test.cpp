#include <fmt/core.h>
#include <grp.h>

#include <csignal>

#include "tests/end_to_end/trigger_fixture.h"

namespace tracer::test {
namespace {

const std::string on_event = "add-trigger --condition=event-rule-matches ";
const std::string on_user = on_event + "--type=user ";

class Triggers : public WithTriggers<CommandTest> {};

TEST_F(Triggers, NotifiesWithNoSessionAndKeepsTheDaemon) {
  Process emitter = start_emitter();
  ok("add-trigger --name=bad --condition event-rule-matches -t user -n emitter:* -x *:error "
     "--log-level=TRACE_WARNING.. --capture=number --capture $ctx.vpid --capture=$ctx.procname "
     "--capture=numbr --action=notify");
  ok(on_user + "--action=notify --name=other");
  Process listener = listen("bad --count=2");
  const uint64_t before = monotonic_ns();
  for (const char* line : {"info 2", "error 1", "warning 3"}) emitter.ask(line);

  const Json first = hear(listener);
  EXPECT_EQ(first["trigger"], "bad");
  EXPECT_EQ(first["event"], "emitter:warning");
  EXPECT_EQ(first["coalesced"], 0);
  EXPECT_TRUE(first["cpu"].is_number());
  EXPECT_GT(first["time_ns"], before - millisecond);
  EXPECT_LT(first["time_ns"], monotonic_ns() + millisecond);
  EXPECT_THAT(first["fields"]["number"].get<int>(), AllOf(testing::Ge(3), testing::Le(5)));
  EXPECT_EQ(first["fields"]["$ctx.vpid"], emitter.pid());
  EXPECT_EQ(first["fields"]["$ctx.procname"], "emitter");
  EXPECT_TRUE(first["fields"].at("numbr").is_null());
  EXPECT_EQ(hear(listener)["match"], 2);
  const Result rest = listener.wait();
  EXPECT_EQ(rest.status, 0);
  EXPECT_EQ(rest.out, "");

  ok("remove-trigger other");
  const Result shown = ok("list-triggers");
  EXPECT_THAT(shown.out, AllOf(HasSubstr("3 matches"), HasSubstr("3 executions")));
  EXPECT_THAT(shown.err, HasSubstr("no field 'numbr' to capture; did you mean 'number'"));
  EXPECT_EQ(Json::parse(ok("list --json").out)["sessions"].size(), 0U);
  EXPECT_EQ(Json::parse(ok("daemon status --json").out)["sessions"], 0);
  ok("remove-trigger bad");
  EXPECT_TRUE(eventually([&] { return emitter.ask("enabled warning") == "no"; }));
}

TEST_F(Triggers, CapturesEveryTypeOfField) {
  const std::vector<std::array<std::string, 3>> cases{
      {"scalar:signed", "a d", R"({"a":-128,"d":-9223372036854775808})"},
      {"scalar:unsigned --action=notify --rate-policy=every:2", "b d",
       R"({"b":65535,"d":18446744073709551615})"},
      {"scalar:real --action=notify --rate-policy=every:3", "narrow wide",
       R"({"narrow":"-Infinity","wide":"NaN"})"},
      {"text:between --action=notify --rate-policy=every:4", "text after",
       R"({"text":"\"quoted\", \\ and\n\t%s","after":2})"},
      {"several:mixed", "pair list[2] list[3] raw last",
       R"({"pair":[-32768,32767],"list[2]":4294967295,"list[3]":null,"raw":[255,0,97],"last":-1})"},
      {"several:elements", "reals", R"({"reals":[0.5,-2]})"},
  };
  std::vector<Process> listeners;
  for (const auto& [rule, captures, expected] : cases) {
    ok(fmt::format("{}--capture={} --name={}{}", on_user, join(split(captures, ' '), " --capture="),
                   rule, rule.find("notify") == std::string::npos ? " --action=notify" : ""));
    listeners.push_back(listen("trigger" + std::to_string(listeners.size())));
  }
  // On one CPU, since matches are numbered as they arrive.
  run_ok(command({"taskset", "-c", std::to_string(sched_getcpu()), program("fields")}));
  for (size_t index = 0; index < cases.size(); ++index) {
    EXPECT_EQ(hear(listeners[index])["fields"], Json::parse(cases[index][2]));
  }
}

TEST_F(Triggers, AFloodIsCoalescedAndCountedExactly) {
  constexpr uint64_t total = 1000000;
  ok("create s --no-output");
  ok(on_user +
     "--action=notify --action=start-session s --rate-policy=every:7 "
     "--action=stop-session s --rate-policy=once-after:1000000 "
     "--action=stop-session s --rate-policy=once-after:1000001");
  Process listener = listen();
  emit("info " + std::to_string(total));
  uint64_t heard = 0;
  while (heard < total) heard += 1 + hear(listener)["coalesced"].get<uint64_t>();
  EXPECT_EQ(heard, total);

  const Json shown = settled_trigger();
  EXPECT_EQ(shown["matches"], total);
  EXPECT_GT(shown["coalesced"], 0);
  std::vector<uint64_t> requests;
  for (const Json& action : shown["actions"]) {
    requests.push_back(action["executions"].get<uint64_t>() + action["coalesced"].get<uint64_t>());
  }
  EXPECT_THAT(requests, ElementsAre(total, total / 7, 1, 0));
  EXPECT_THAT(shown["warnings"], IsEmpty());
}

TEST_F(Triggers, AnEventTooLargeToReadStillCounts) {
  ok(on_user + "--capture=text --action=notify");
  Process listener = listen();
  emit("text 100000");
  EXPECT_TRUE(hear(listener).at("event").is_null());
  EXPECT_EQ(trigger()["matches"], 1);
}

TEST_F(Triggers, AStalledListenerDelaysNobodyAndHearsWhatItMissed) {
  ok(on_user + "--capture=text --action=notify");
  Process stalled = listen();
  Process lively = listen();
  freeze(stalled.pid());
  Process emitter = start_emitter();
  constexpr uint64_t total = 64;
  for (uint64_t number = 1; number <= total; ++number) {
    emitter.ask("text 50000");
    ASSERT_EQ(hear(lively)["match"], number);
  }
  const uint64_t dropped = trigger()["dropped_lines"];
  ASSERT_GT(dropped, 0U);
  stalled.signal(SIGCONT);
  for (uint64_t line = 0; line < total - dropped; ++line) hear(stalled);
  EXPECT_TRUE(eventually([&] {
    return stalled.errors_so_far().find("dropped " + counted(dropped, "line")) != std::string::npos;
  }));
  ok("daemon stop");
  EXPECT_THAT(lively.wait().err, HasSubstr("has stopped"));
}

TEST_F(Triggers, StartsAndStopsASessionInOrderAndCountsFailures) {
  ok_each({"create s -o trace", "enable -u emitter:info"});
  ok(on_user + "--name=emitter:warning --action=start-session s --action=notify");
  EXPECT_THAT(ok(on_user + "--name=emitter:error --action=stop-session gone "
                           "--action=stop-session s --action=notify")
                  .err,
              HasSubstr("no session 'gone'"));
  Process listener = listen();
  Process emitter = start_emitter();
  for (const char* cause : {"warning 1", "error 1"}) {
    emitter.ask("info 2");
    emitter.ask(cause);
    hear(listener);
  }
  emitter.ask("info 2");
  EXPECT_THAT(read_trace(path("trace")).numbers(), ElementsAre(3, 4));
  ok("remove-trigger trigger0");
  const Json actions = trigger()["actions"];
  EXPECT_EQ(actions[0]["failures"], 1);
  EXPECT_THAT(actions[0]["last_error"].get<std::string>(), HasSubstr("no session 'gone'"));
  EXPECT_EQ(actions[1]["failures"], 0);
}

TEST_F(Triggers, ADelayedSnapshotHoldsWhatCameAfterAndHoldsUpNoOtherTrigger) {
  ok_each({"create s --snapshot -o trace", "enable -u emitter:*", "start"});
  // An attempt in which a busy machine held the program up for too long shows nothing.
  for (uint64_t delay = second;; delay *= 2) {
    ASSERT_LT(delay, 60 * second) << "the program never kept within the delay";
    ok(on_user + "--name=emitter:warning --action=snapshot-session s --delay=1h");
    ok(
        fmt::format("add-trigger --name=delayed --condition=event-rule-matches --type=user "
                    "--name=emitter:error --action=snapshot-session s --delay={}ns --name=after "
                    "--max-size=8M --path=kept --action=notify",
                    delay));
    Process listener = listen();
    Process emitter = start_emitter();
    for (const char* line : {"warning 1", "info 1", "error 2"}) emitter.ask(line);
    sleep_ns(delay / 2);  // by when a snapshot without the delay would have been taken
    emitter.ask("info 1");
    const uint64_t emitted = monotonic_ns();
    const uint64_t due = hear(listener)["time_ns"].get<uint64_t>() + delay;
    EXPECT_GE(monotonic_ns(), due);
    ok("remove-trigger trigger0");
    const std::string snapshot = settled_trigger()["actions"][0]["last_path"];
    EXPECT_THAT(snapshot, testing::StartsWith(path("kept/after")));
    if (emitted < due) {
      EXPECT_THAT(read_trace(snapshot).numbers(), ElementsAre(0, 1, 2, 3, 4));
      return;
    }
    ok_each({"remove-trigger delayed", "clear"});
  }
}

TEST_F(Triggers, ARotationIsAnActionAndACondition) {
  start_session("emitter:info");
  ok(on_user + "--name=emitter:error --action=stop-session s --action=rotate-session s");
  ok("add-trigger --name=moved --condition=session-rotation-finishes --session=s --action=notify");
  Process listener = listen();
  emit("info 3 error 1");
  const Json heard = hear(listener);
  EXPECT_EQ(heard["trigger"], "moved");
  EXPECT_EQ(heard["session"], "s");
  EXPECT_THAT(read_trace(heard["path"].get<std::string>()).numbers(), ElementsAre(0, 1, 2));
}

TEST_F(Triggers, BufferUsageFiresOnceForEachCrossing) {
  const std::string on_usage =
      "add-trigger --condition=channel-buffer-usage-ge --session=s --channel=c --domain=user ";
  EXPECT_THAT(ok(on_usage + "--threshold-ratio=0.5 --action=notify").err,
              HasSubstr("no session 's'"));
  ok(on_usage + "--threshold-size=60k --action=notify");
  Process listener = listen();
  const auto fill = [&](const char* count) {
    run_ok(command(
        {"taskset", "-c", std::to_string(sched_getcpu()), program("emitter"), "info", count}));
  };
  // With so long a timer, nothing drains the buffer.
  ok_each({"create s --no-output",
           "enable-channel -u c --subbuf-size=64k --num-subbuf=2 --read-timer=1h",
           "enable -u -c c emitter:info", "start"});
  fill("5200");
  EXPECT_EQ(hear(listener)["trigger"], "trigger1");
  fill("20000");
  const Json heard = hear(listener);
  EXPECT_EQ(heard["trigger"], "trigger0");
  EXPECT_EQ(heard["channel"], "c");
  EXPECT_GE(heard["fill_percent"], 50);

  // A new trigger's match shows that the daemon has looked again.
  ok(on_usage + "--threshold-size=1 --action=notify");
  EXPECT_EQ(hear(listener)["trigger"], "trigger2");
  ok_each({"remove-trigger trigger1", "remove-trigger trigger2"});
  EXPECT_EQ(trigger()["matches"], 1);
  EXPECT_TRUE(eventually([&] {
    ok_each({"stop", "start"});
    fill("20000");
    return trigger()["matches"] >= 2;
  }));
}

TEST_F(Triggers, AFilterReadsASessionsVariables) {
  expect_refusal(on_user + "--filter=number>$var.least --action=notify", 1, "no current session");
  ok_each({"create s --no-output", "set least 8"});
  ok(on_user + "--name=emitter:info --filter=number>=$var.least --action=notify");
  emit("info 10");
  EXPECT_EQ(trigger()["matches"], 2);
  ok("set least 5");
  emit("info 10");
  EXPECT_EQ(trigger()["matches"], 7);
  ok("destroy");
  EXPECT_THAT(ok("list-triggers").err, HasSubstr("session 's' was destroyed"));
}

TEST_F(Triggers, ListSaysWhyARuleDoesNotMatch) {
  ok(on_user + "--name=emitter:inof --action=notify");
  ok(on_user + "--name=emitter:info --filter=numbr==1 --action=notify");
  emit("info 2");
  EXPECT_THAT(ok("list-triggers").err,
              AllOf(HasSubstr("did you mean 'emitter:info'"), HasSubstr("did you mean 'number'")));
}

TEST_F(Triggers, BelongToTheirUser) {
  if (geteuid() != 0 || getgrnam("tracing") == nullptr) {
    GTEST_SKIP() << "this needs root and the group tracing";
  }
  use_ordinary_user();
  const std::string uid = std::to_string(ordinary_user());
  const auto as = [&](const std::string& user, const std::string& line) {
    Command result = command(split("setpriv --groups=tracing --reuid=" + user + " --regid=" + user +
                                       " " + tool("tracer") + " " + line,
                                   ' '));
    result.user.reset();
    return result;
  };
  run_ok(as("0", "create roots --no-output"));
  const std::shared_ptr<void> stop_daemon(nullptr, [&](void*) { run(as("0", "daemon stop")); });
  run_ok(as("0", on_user + "--name=emitter:info --action=notify --name=t"));
  run_ok(as("0", on_user + "--name=emitter:error --action=start-session roots --action=notify " +
                     "--name=t --owner-uid=" + uid));
  Process root = subscribed(as("0", "listen"));
  Process user = subscribed(as(uid, "listen"));
  emit("info 1");
  EXPECT_EQ(hear(root)["owner_uid"], 0);
  emit("error 1");
  EXPECT_EQ(hear(root)["owner_uid"], ordinary_user());
  EXPECT_EQ(hear(user)["event"], "emitter:error");

  const Json seen = Json::parse(run_ok(as(uid, "list-triggers --json")).out)["triggers"];
  ASSERT_EQ(seen.size(), 1U);
  EXPECT_EQ(seen[0]["actions"][0]["failures"], 1);
  EXPECT_THAT(run(as(uid, "remove-trigger --owner-uid=0 t")).err, HasSubstr("only root"));
  run_ok(as("0", "remove-trigger t --owner-uid=" + uid));
  EXPECT_THAT(run(as(uid, "remove-trigger t")).err, HasSubstr("no trigger 't'"));
}

TEST_F(Triggers, WrongUsageIsRefusedByNameAndStartsNothing) {
  const std::string on_rotation = "add-trigger --condition=session-rotation-finishes ";
  const std::string on_usage = "add-trigger --condition=channel-buffer-usage-ge -s s -d user ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"add-trigger --action=notify", "--condition"},
      {on_user, "--action"},
      {on_event + "--action=notify", "--type"},
      {on_event + "--type=python --action=notify", "'python' is not supported"},
      {on_event + "--type=kernel -l INFO --action=notify", "--log-level"},
      {on_event + "--type=kernel:kprobe --action=notify", "--location"},
      {"add-trigger --condition=session-consumed-size-ge --action=notify", "not supported"},
      {on_user + "--name=a --name=b --action=notify", "more than once"},
      {on_user + "--log-level=..INFO --action=notify", "LEVEL.."},
      {on_user + "--capture=$app.a:b --action=notify", "$app"},
      {on_user + "--capture=$ctx.vpdi --action=notify", "did you mean 'vpid'"},
      {on_user + "--capture=a[-1] --action=notify", "index"},
      {on_user + "--action=explode", "'explode'"},
      {on_user + "--action=notify s", "'s' does not go with notify"},
      {on_user + "--action=stop-session", "name of a session"},
      {on_user + "--action=stop-session s --delay=1s", "--delay does not go with stop-session"},
      {on_user + "--action=notify --rate-policy=every:0", "1 or more"},
      {on_user + "--action=notify --rate-policy=often", "'often'"},
      {on_user + "--action=snapshot-session s --delay=2", "unit"},
      {on_user + "--action=snapshot-session s --delay=2h", "at most 1h"},
      {on_user + "--action=snapshot-session s --ctrl-url=x", "--ctrl-url is not supported"},
      {on_user + join(std::vector<std::string>(17, "--action=notify"), " "), "1 to 16"},
      {on_rotation + "--action=notify", "--session"},
      {on_rotation + "-s s --action=rotate-session s", "never end"},
      {on_usage + "--threshold-ratio=nan --action=notify", "at most 1"},
      {"remove-trigger", "name"},
      {"listen --count=0", "--count"},
  };
  for (const auto& [line, cause] : cases) expect_refusal(line, 2, cause);
  EXPECT_TRUE(std::filesystem::is_empty(home()));
}

TEST_F(Triggers, ARefusedTriggerLeavesNothingBehind) {
  use_ordinary_user();
  expect_refusal(on_event + "--type=syscall:entry --name=exec* --action=notify", 1, "CAP_BPF");
  EXPECT_THAT(tracer(split(on_user + "--filter=a== --action=notify", ' ')).err, HasSubstr("^"));
  EXPECT_FALSE(daemon_pid());
  ok(on_user + "--action=notify");
  expect_refusal(on_user + "--action=notify --name=trigger0", 1, "already exists");
  expect_refusal("remove-trigger triger0", 1, "did you mean 'trigger0'");
  EXPECT_EQ(trigger()["name"], "trigger0");
}

}  // namespace
}  // namespace tracer::test
