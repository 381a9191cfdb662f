#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using Tracking = EachUserTest;
TRACER_TEST_EACH_USER(Tracking);

TEST_P(Tracking, ByProcessWhileRunning) {
  ok_each({"create s -o trace", "enable -u -a", "start"});
  Process informer = start_emitter();
  Process warner = start_emitter();
  const std::string first = std::to_string(informer.pid());
  const std::string other = std::to_string(warner.pid());
  for (const std::string& change :
       Arguments{"track -u --vpid=" + first, "track -u --pid " + other, "untrack -u --all --pid",
                 "track -u --all --pid --vpid", "track -u --vpid=" + join({first, other}, ","),
                 "untrack -u --vpid=" + first}) {
    ok(change);
    informer.ask("info 1");
    warner.ask("warning 1");
  }
  EXPECT_THAT(ok("status").out, HasSubstr("Tracked vpid (userspace): " + other + "\n"));
  std::vector<std::string> seen;
  for (const Event& event : stop_and_read().events)
    seen.push_back(event.name + event.fields["number"]);
  EXPECT_THAT(seen, ElementsAre("emitter:info0", "emitter:info1", "emitter:warning1",
                                "emitter:info3", "emitter:warning3", "emitter:info4",
                                "emitter:warning4", "emitter:warning5"));
}

TEST_P(Tracking, ByUserAndGroupName) {
  const std::string user = split(run_ok(command({"id", "-un"})).out, '\n').at(0);
  const std::string group = split(run_ok(command({"id", "-gn"})).out, '\n').at(0);
  start_session();
  Process emitter = start_emitter();
  for (const std::string& change :
       Arguments{"track -u --vuid=54321", "track -u --vuid=" + user, "track -u --vgid=54321",
                 "track -u --vgid=" + group, "untrack -u --vuid=" + user}) {
    ok(change);
    emitter.ask("info 1");
  }
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 3));
}

TEST_P(Tracking, CoversApplicationsThatStartLater) {
  start_session();
  ok("untrack -u --all --vpid");
  emit("error 1");
  ok("track -u --all --vpid");
  emit("info 1");
  EXPECT_THAT(stop_and_read().names(), ElementsAre("emitter:info"));
}

TEST_P(Tracking, UntrackingOneProcessKeepsTheRest) {
  start_session();
  Process emitter = start_emitter();
  const std::string pid = std::to_string(emitter.pid());
  ok("untrack -u --vpid=" + pid);
  emitter.ask("error 1");
  emit("info 1");
  EXPECT_THAT(ok("status").out, HasSubstr("all but " + pid));
  EXPECT_THAT(stop_and_read().names(), ElementsAre("emitter:info"));
}

TEST_P(Tracking, AnUnknownNameChangesNothing) {
  start_session();
  expect_refusal("track -u --vpid=1 --vuid=no-such-user", 1, "'no-such-user'");
  expect_refusal("track -u --vgid=no-such-group", 1, "'no-such-group'");
  EXPECT_THAT(ok("status").out, Not(HasSubstr("Tracked")));
}

}  // namespace
}  // namespace tracer::test
