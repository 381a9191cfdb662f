#include <fstream>

#include "tests/end_to_end/reading_fixture.h"
#include "tests/support/made_trace.h"

namespace tracer::test {
namespace {

using nlohmann::json;

class Export : public ReadingTest {
 protected:
  std::multimap<std::string, json> chrome_events() {
    ok("export trace --format chrome -o out.json");
    std::multimap<std::string, json> events;
    const json whole = json::parse(std::ifstream(path("out.json")));
    for (const json& event : whole["traceEvents"])
      events.emplace(event["ph"].get<std::string>() + " " + event["name"].get<std::string>(),
                     event);
    return events;
  }

  std::string query(const std::string& sql) {
    return run_ok(command({"sqlite3", "out.db", sql})).out;
  }
};

bool lies_within(const json& inner, const json& outer) {
  const auto end = [](const json& slice) {
    return slice["ts"].get<double>() + slice["dur"].get<double>();
  };
  return inner["pid"] == outer["pid"] && inner["tid"] == outer["tid"] &&
         inner["ts"] >= outer["ts"] && end(inner) <= end(outer) + 0.002;
}

TEST_F(Export, ChromeHasSpansAsSlicesThatNest) {
  record("--context vpid,vtid,procname", "nested");
  const auto events = chrome_events();
  for (const char* key :
       {"X nested:outer", "X nested:inner", "X nested:first", "b nested:second", "e nested:second",
        "b nested:handed", "i nested:Case", "X nested:endless", "M process_name"}) {
    ASSERT_EQ(events.count(key), 1U) << key;
  }
  const json& outer = events.find("X nested:outer")->second;
  EXPECT_TRUE(lies_within(events.find("X nested:inner")->second, outer));
  EXPECT_GE(outer["dur"], 20000);
  EXPECT_EQ(outer["args"]["text"], "\"); DROP TABLE x; --");
  EXPECT_EQ(events.find("X nested:endless")->second["args"]["unfinished"], true);
  EXPECT_EQ(events.find("M process_name")->second["args"]["name"], "nested");
}

TEST_F(Export, ChromeNestsSystemCallsInSpansAndShowsTheCpus) {
  if (geteuid() != 0) GTEST_SKIP() << "tracing the kernel takes root";
  record("-u nested:* -k sched_switch --syscall poll --backend bpf", "nested");
  const auto events = chrome_events();
  ASSERT_EQ(events.count("X poll"), 1U);
  const json& call = events.find("X poll")->second;
  EXPECT_TRUE(lies_within(call, events.find("X nested:inner")->second));
  EXPECT_EQ(call["args"]["ret"], 0);
  ASSERT_GE(events.count("X nested"), 1U);
  EXPECT_NE(events.find("X nested")->second["pid"], call["pid"]);
  EXPECT_EQ(count("--event *poll,nested:inner --tid " + call["tid"].dump()), 4U);
}

TEST_F(Export, ChromeTakesTheRawTracepointsOfSystemCallsForNoCalls) {
  MadeTrace made;
  made.at(1).switch_to(7);
  made.at(2).add("syscall_entry_read", {{"fd", 3}}).add("sys_enter", {{"id", 0}});
  made.at(5).add("sys_exit", {{"id", 0}}).add("syscall_exit_read", {{"ret", 9}});
  made.write(path("trace"));
  const auto events = chrome_events();
  ASSERT_EQ(events.count("X read"), 1U);
  EXPECT_EQ(events.find("X read")->second["args"], json({{"fd", 3}, {"ret", 9}}));
  EXPECT_EQ(events.count("i sys_enter"), 1U);
}

TEST_F(Export, ChromeHasAsTextTheIntegersThatADoubleWouldRound) {
  MadeTrace()
      .at(1)
      .add("mapped", {{"small", 1L << 53}, {"large", (1L << 60) + 1}})
      .write(path("trace"));
  EXPECT_EQ(chrome_events().find("i mapped")->second["args"]["large"], "1152921504606846977");
}

TEST_F(Export, SqliteHasATypedTableForEachEvent) {
  record("--context vtid", "nested");
  std::ofstream(path("out.db")) << "an earlier file";
  ok("export trace --format sqlite -o out.db");
  EXPECT_EQ(
      query(R"(SELECT cpu_2, "select", typeof("select"), typeof(ctx_vtid) FROM "nested:Case")"),
      "200|1.5|real|integer\n");
  EXPECT_EQ(query(R"(SELECT X, x_2 FROM "nested:case_2")"), "1|2\n");
  EXPECT_EQ(
      query(
          R"(SELECT text, e.time_ns - b.time_ns >= 20e6 FROM "nested:outer_begin" b JOIN "nested:outer_end" e USING (span_id))"),
      "\"); DROP TABLE x; --|1\n");
  EXPECT_EQ(query("SELECT count(*) FROM tracer_losses; PRAGMA integrity_check"), "0\nok\n");
}

TEST_F(Export, SqliteTakesHundredsOfTypes) {
  MadeTrace made;
  for (int64_t number = 0; number < 600; ++number)
    made.at(number + 1).add("e" + std::to_string(number % 300), {{"n", number}});
  made.lose(4).write(path("trace"));
  ok("export trace --format sqlite -o out.db");
  EXPECT_EQ(query("SELECT count(*) FROM sqlite_master; SELECT n FROM e1 UNION SELECT n FROM e299; "
                  "SELECT events FROM tracer_losses; PRAGMA integrity_check"),
            "302\n1\n299\n301\n599\n4\nok\n");
}

TEST_F(Export, ThatFailsLeavesTheOldFile) {
  std::ofstream(path("out.json")) << "old";
  expect_refusal("export nowhere --format chrome -o out.json", 1, "'nowhere'");
  EXPECT_EQ(std::filesystem::file_size(path("out.json")), 3U);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(home()), {}), 1);
  expect_refusal("export . --format pdf -o x", 2, "chrome");
  expect_refusal("export . --format chrome", 2, "-o FILE");
}

TEST_F(Export, ShowsProgressOnlyOnATerminal) {
  record("", "emitter info 30000");
  const std::string slowed =
      tool("tracer") +
      " export trace --format chrome -o - | (head -c 1; sleep 0.3; cat) >/dev/null";
  EXPECT_THAT(on_terminal(slowed), testing::ContainsRegex("\rExporting: [0-9]+%"));
  EXPECT_EQ(run_ok(command({"sh", "-c", slowed})).err, "");
}

}  // namespace
}  // namespace tracer::test
