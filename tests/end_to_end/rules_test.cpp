#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using RuleChanges = EachUserTest;
TRACER_TEST_EACH_USER(RuleChanges);

struct Selection {
  std::string rule;
  std::vector<int64_t> numbers;  // 0 error, 1 warning, 2 info, 3 debug, 4 other:info
};

TEST_P(RuleChanges, ChooseEventsByNameExclusionAndLevel) {
  const std::vector<Selection> selections{
      {"--all", {0, 1, 2, 3, 4}},
      {"emitter:info", {2}},
      {"emitter:error,other:info", {0, 4}},
      {"emitter:*", {0, 1, 2, 3}},
      {"*:info", {2, 4}},
      {"e*:*r*g", {1}},
      {"emitter:*,*:info,emitter:info", {0, 1, 2, 3, 4}},
      {"emitter:* -x emitter:debug,emitter:error", {1, 2}},
      {"--all --exclude=*:info", {0, 1, 3}},
      {"--all --loglevel=TRACE_WARNING", {0, 1}},
      {"--all --loglevel=ERR", {0}},
      {"--all --loglevel=DEBUG_LINE", {0, 1, 2, 4}},
      {"--all --loglevel=14", {0, 1, 2, 3, 4}},
      {"--all --loglevel-only=warning", {1}},
      {"--all --loglevel-only=INFO -x other:*", {2}},
  };
  for (const Selection& selection : selections) {
    start_session(selection.rule);
    emit("error 1 warning 1 info 1 debug 1 other 1");
    ok("destroy");
    EXPECT_EQ(read_trace(path("trace")).numbers(), selection.numbers) << selection.rule;
    std::filesystem::remove_all(path("trace"));
  }
}

TEST_P(RuleChanges, ApplyWhileRunningAsSoonAsTheCommandReturns) {
  start_session("other:info");
  Process emitter = start_emitter();
  emitter.ask("info 1");
  for (const char* change : {"enable -u emitter:info", "disable-event -u emitter:info",
                             "enable-event -u emitter:info", "disable-event -u --all-events"}) {
    ok(change);
    emitter.ask("info 1");
  }
  EXPECT_EQ(emitter.ask("enabled info"), "no");
  EXPECT_EQ(emitter.ask("enabled other"), "no");
  EXPECT_THAT(stop_and_read().numbers(), ElementsAre(1, 3));
}

TEST_P(RuleChanges, AnEventStaysWhileAnyRuleMatchesIt) {
  start_session("emitter:*,*:info");
  ok("disable-event -u emitter:*");
  emit("info 1 error 1");
  EXPECT_THAT(ok("status").out,
              AllOf(HasSubstr("emitter:* [disabled]"), HasSubstr("*:info [enabled]")));
  EXPECT_THAT(stop_and_read().names(), ElementsAre("emitter:info"));
}

TEST_P(RuleChanges, ApplyWholeOrNotAtAll) {
  start_session("emitter:info");
  const std::string before = ok("status").out;
  expect_refusal("disable-event -u emitter:info,never:enabled", 1, "never:enabled");
  expect_refusal("disable-event -u emitter:info -c nowhere", 1, "nowhere");
  EXPECT_EQ(ok("status").out, before);
}

}  // namespace
}  // namespace tracer::test
