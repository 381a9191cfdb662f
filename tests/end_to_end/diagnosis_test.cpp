#include <nlohmann/json.hpp>

#include "tests/end_to_end/command_fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

using Diagnosis = EachUserTest;
TRACER_TEST_EACH_USER(Diagnosis);

TEST_P(Diagnosis, NamesEachRuleThatMatchedNothingAndWhy) {
  const std::vector<std::pair<std::string, std::string>> causes{
      {"emitter:inof", "did you mean 'emitter:info'"},
      {"emiter:*", "did you mean 'emitter:*'"},
      {"emitter", "did you mean 'emitter:*'"},
      {"warning", "did you mean 'emitter:warning'"},
      {"quite:unrelated", "other:*"},
      {"emitter:debug --loglevel=INFO", "log level"},
      {"other:* -x other:info", "--exclude"},
  };
  ok_each({"create s", "enable -u emitter:info"});
  for (const auto& [rule, cause] : causes) ok("enable -u " + rule);
  ok("start");
  emit("info 1");
  const std::vector<std::string> warnings = split(ok("stop").err, '\n');
  EXPECT_EQ(warnings.size(), causes.size());
  for (const auto& [rule, cause] : causes) {
    EXPECT_THAT(warnings, testing::Contains(AllOf(HasSubstr("rule '" + split(rule, ' ')[0] + "'"),
                                                  HasSubstr(cause))));
  }
}

TEST_P(Diagnosis, RecordAndDestroyWarnToo) {
  EXPECT_THAT(ok("record -u emitter:inof " + program("emitter") + " info 1").err,
              AllOf(HasSubstr("0 events written"), HasSubstr("did you mean 'emitter:info'")));
  EXPECT_THAT(ok("record true").err, HasSubstr("no application registered"));
  start_session("a:b");
  EXPECT_THAT(ok("destroy").err, AllOf(HasSubstr("'a:b'"), HasSubstr("no application registered")));
}

TEST_P(Diagnosis, AnApplicationWithAnotherHome) {
  Sandbox other;
  const Process emitter = other.start_emitter();
  start_session();
  EXPECT_THAT(ok("stop").err, HasSubstr("running with another TRACER_HOME"));
}

TEST_P(Diagnosis, AnApplicationThatIsNotTracked) {
  ok_each({"create s", "enable -u emitter:info", "untrack -u --all --vpid", "start"});
  emit("info 1");
  EXPECT_THAT(ok("stop").err, HasSubstr("not tracked"));
}

TEST_P(Diagnosis, AnApplicationThatTheCommandDidNotStart) {
  const Process stranger = start_emitter();
  EXPECT_THAT(ok("record -u emitter:info true").err, HasSubstr("did not start"));
}

TEST_P(Diagnosis, AnEmptyTraceIsNeverSilent) {
  ok("create s");
  EXPECT_THAT(ok("stop").err, HasSubstr("never started"));
  ok("start");
  EXPECT_THAT(ok("stop").err, HasSubstr("no rule"));
  ok_each({"enable -u emitter:info", "disable-channel -u channel0", "start"});
  emit("info 1");
  EXPECT_THAT(ok("stop").err, HasSubstr("'channel0' is disabled"));
  ok_each({"enable-channel -u channel0", "start"});
  emit("error 1");
  EXPECT_THAT(ok("stop").err, HasSubstr("none of their events happened"));
}

TEST_P(Diagnosis, LossIsExactAndTheSuggestedSizeEndsIt) {
  // With this timer nothing is drained while the emitter runs.
  const auto record = [&](const std::string& options) {
    return json::parse(
        ok("record --json --read-timer 1m " + options + " " + program("emitter") + " info 20000")
            .err);
  };
  const json lossy = record("--subbuf-size 4k --num-subbuf 2");
  const Trace trace = read_trace(lossy["output"]);
  EXPECT_GT(trace.discarded_events, 0);
  EXPECT_EQ(trace.events.size() + trace.discarded_events, 20000);
  EXPECT_EQ(lossy["totals"]["events"], trace.events.size());
  EXPECT_EQ(lossy["totals"]["lost_events"], trace.discarded_events);

  const std::string warning = lossy["warnings"].at(0);
  const size_t advice = warning.find("--subbuf-size");
  ASSERT_NE(advice, std::string::npos) << warning;
  const json roomy = record(warning.substr(advice, warning.find(',', advice) - advice));
  EXPECT_EQ(roomy["totals"]["events"], 20000);
  EXPECT_THAT(roomy["warnings"], IsEmpty());
}

TEST_P(Diagnosis, OverwrittenPacketsAndOversizedEventsAreReported) {
  const std::string record = "record --read-timer 1m --subbuf-size 4k ";
  EXPECT_THAT(ok(record + "--overwrite " + program("emitter") + " info 20000").err,
              AllOf(HasSubstr("packets overwritten"), HasSubstr("try --subbuf-size")));
  EXPECT_THAT(ok(record + program("emitter") + " text 5000 text 5").err,
              AllOf(HasSubstr("1 event written"), HasSubstr(" 1 lost"), HasSubstr("size limit")));
}

using UserDiagnosis = CommandTest;

TEST_F(UserDiagnosis, AnApplicationOfAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root to be two users";
  use_ordinary_user();
  start_session();
  Command as_other = command({program("emitter")});
  as_other.user = ordinary_user() - 1;
  Process emitter(as_other);
  emitter.read_line();
  emitter.ask("info 1");
  EXPECT_THAT(ok("stop").err, HasSubstr("another user (uid " + std::to_string(*as_other.user)));
}

}  // namespace
}  // namespace tracer::test
