#include <sys/resource.h>

#include <fstream>

#include "lib/base/units.h"
#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {
namespace {

class SavedSessions : public CaptureTest {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << text;
  }

  void expect_round_trip(const std::string& name) {
    const auto status = [&] {
      return nlohmann::json::parse(tracer_ok({"status", "--json", "--", name}).out);
    };
    const nlohmann::json before = status();
    tracer_ok({"save", "--", name});
    ok("daemon stop");
    tracer_ok({"load", "--", name});
    EXPECT_EQ(status(), before);
  }
};

TEST_F(SavedSessions, ComeBackWithEverySetting) {
  const std::string name = "-it's $a #name";
  tracer_ok({"create", "-o", "a 'b\"", "--shm-path", "rings", "--", name});
  ok("enable-channel -u one --subbuf-size 8k --num-subbuf 2 --read-timer 1500us --switch-timer 1h "
     "--buffers-pid --prefault --blocking-timeout inf");
  ok_each({"enable-rotation --size 5000 --timer 90s --retain 1G", "set low -3",
           "set --allow-set=all,7",
           "enable-channel -u two --overwrite --tracefile-size 1M --tracefile-count 3",
           "add-context -u -c one -t vtid,ip", "enable -u -c one a:* --loglevel-only DEBUG",
           "disable-event -u -c one a:*", "enable -u -c one a:* -x a:b,a:c --loglevel WARNING",
           "disable-channel -u two", "track -u --vpid=1,2", "untrack -u --vuid=5",
           "untrack -u --all --vgid"});
  tracer_ok(
      {"enable", "-u", "-c", "two", "b:*", "--filter", "x == \"it's \\\\ \\*\" &&\n y > $var.low"});
  expect_round_trip(name);
  ok("create flight --snapshot --no-output");
  ok_each({"snapshot add-output --name last --max-size 2M shots", "enable-channel -u c --discard"});
  expect_round_trip("flight");
}

TEST_F(SavedSessions, KeepEvenARuleThatCanMatchNothing) {
  ok("create s -o trace");
  EXPECT_THAT(ok("enable -u shop,>").err, HasSubstr("no event can be named '>'"));
  expect_round_trip("s");
}

TEST_F(SavedSessions, MayBeWrittenOnWindows) {
  write("conf/web.tracer",
        "\xef\xbb\xbf# comment\r\n\r\ncreate -o \"my trace\"  # beside this file\r\n"
        "\ttracer enable -u emitter:info \\\r\n   --filter 'number > 1'\r\nstart");
  EXPECT_THAT(ok("load conf/web.tracer").err, HasSubstr("Session web: loaded and started"));
  emit("info 4");
  ok("stop");
  EXPECT_THAT(read_trace(path("conf/my trace")).numbers(), ElementsAre(2, 3));
}

TEST_F(SavedSessions, WithAnErrorNameTheLineAndLeaveNothing) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"create s\n\nenable -u a --bogus\n", "x.tracer:3: unknown option '--bogus'"},
      {"create s\nenable -u a:b\n# b\nadd-context -u -t vtd\n",
       "x.tracer:4: there is no context 'vtd'"},
      {"create s\nenable -u 'a\nstart\n", "x.tracer:2: this quote"},
      {"create s\nrecord -- true\n", "x.tracer:2: 'record' does not set a session up"},
      {"enable -u a:b\n", "x.tracer:1: a saved session has one 'create'"},
      {"create s\nenable -u a:b --filter n > 5\n", "x.tracer:2: no event can be named '>'"},
      {"create s\nenable -u a:b; start\n", "x.tracer:2: no event can be named 'a:b;'"},
      {"create s\nenable -k sched_switch && start\n", "x.tracer:2: no event can be named '&&'"},
      {"create s\nenable -u --channel=c a:b start\n", "x.tracer:2: no event can be named 'start'"},
      {"create s\nenable -u \u201ca:*\u201d\n", "x.tracer:2: '\u201ca:*\u201d' has a curly quote"},
      {"create s\nenable -u a:b \u2014filter 'n>5'\n", "x.tracer:2: '\u2014filter' has a curly"},
      {"create s --output=\u2018x\u2019\n", "x.tracer:1: '--output=\u2018x\u2019' has a curly"},
      {"", "x.tracer:1: there is no command"},
      {"<?xml version=\"1.0\"?>", "XML"},
      {std::string("\xff\xfe"
                   "c\0r\0",
                   6),
       "UTF-16"}};
  for (const auto& [text, cause] : cases) {
    write("x.tracer", text);
    expect_refusal("load -i x.tracer", 1, cause);
  }
  EXPECT_THAT(ok("list --json").out, HasSubstr(R"("sessions":[])"));
  expect_refusal("load missing", 1, "no session is saved");
}

TEST_F(SavedSessions, ReplaceNothingUnlessForced) {
  start_session();
  ok("save -o kept");
  expect_refusal("save s -o kept", 1, "--force");
  ok("save s -o kept -f");
  expect_refusal("load -i kept", 1, "--force");
  ok("load s -i kept --override-name copy --override-url file://" + path("elsewhere"));
  EXPECT_EQ(json_of("status copy")["output"], path("elsewhere"));
  EXPECT_EQ(json_of("status")["name"], "s");
  ok("load -i kept -f");
  EXPECT_EQ(json_of("status s")["output"], path("trace-2"));
}

TEST_F(SavedSessions, WithATriggerCanBeReloadedAndATypoKeepsTheOldOne) {
  const std::string text =
      "create s --snapshot -o shots\nadd-trigger --name t --condition event-rule-matches --type "
      "user --action snapshot-session s\nstart\n";
  write("s.tracer", text);
  ok_each({"load s.tracer", "load s.tracer --force"});
  write("s.tracer", text + "enable -u --all --filter \"\\$ctx.vpid = 1\"\n");
  EXPECT_THAT(tracer({"load", "s.tracer", "--force"}).err,
              HasSubstr("s.tracer:4: bad filter: compare with '=='"));
  EXPECT_EQ(json_of("status s")["active"], true);
  EXPECT_EQ(json_of("list")["sessions"].size(), 1U);
}

TEST_F(SavedSessions, ThatCannotStartKeepTheOldOne) {
  start_session();
  // Rings are files in memory, so this leaves no room for large ones.
  const rlimit small{mebibyte, RLIM_INFINITY};
  ASSERT_EQ(prlimit(daemon_pid().value(), RLIMIT_FSIZE, &small, nullptr), 0);
  write(
      "s.tracer",
      "create s -o next\nenable-channel -u big --subbuf-size 16M\nenable -u -c big --all\nstart\n");
  expect_refusal("load s.tracer --force", 1, "s.tracer:4");
  EXPECT_EQ(json_of("status s")["output"], path("trace"));
  EXPECT_EQ(json_of("status s")["active"], true);
  EXPECT_FALSE(exists("next"));
}

TEST_F(SavedSessions, InTheAutomaticFolderStartWithTheDaemon) {
  ok_each({"create s -o trace", "enable -u --all", "save s -o .tracer/sessions/auto", "daemon stop",
           "daemon start"});
  emit("info 2");
  ok("daemon stop");
  write(".tracer/sessions/auto/broken.tracer", "create\nnonsense\n");

  // As a service manager would.
  Process daemon(command({tool("tracer-sessiond")}));
  ASSERT_TRUE(eventually([&] {
    return tracer({"status", "s"}).out.find("[active]") != std::string::npos;
  }));
  emit("info 3");
  ok("daemon stop");
  EXPECT_THAT(daemon.wait().err, HasSubstr("broken.tracer:2: unknown command"));
  expect_run(read_trace(path("trace")).numbers(), 0, 2);
  expect_run(read_trace(path("trace-2")).numbers(), 0, 3);
}

}  // namespace
}  // namespace tracer::test
