// The report, in a real browser.

#include <fmt/core.h>

#include "lib/base/file.h"
#include "lib/base/units.h"
#include "tests/end_to_end/analysis_fixture.h"
#include "tests/support/browser.h"

namespace tracer::test {
namespace {

using Report = MadeTraceTest;

TEST_F(Report, WorksInABrowserWhateverTheTraceSays) {
  const std::string markup = R"(</script><img src="x" onerror="f"><!--<script>/*script*/&amp;)";
  made.names[2] = markup;
  made.at(0).switch_to(2);
  call("open", {{"filename", "<b>" + markup}}, 3);
  call("read", {{"fd", 3}}, 10);
  made.at(10).switch_to(1).add("app:<b>_begin", {{"span_id", 1}}).at(20).switch_to(0).at(900);
  wake_by_timer(2);
  made.switch_to(2).at(950).wake(1).switch_to(1).at(1000).add("app:<b>_end", {{"span_id", 1}});
  made.write(path("<b>trace"));
  const Result made_report = ok("report <b>trace");
  EXPECT_THAT(made_report.out, HasSubstr("890 us (90%) went to waiting for " + markup));
  EXPECT_THAT(made_report.err, HasSubstr(path("report.html")));

  const Json seen = use_report(*this, "report.html");
  EXPECT_EQ(seen["errors"], Json::array());
  EXPECT_EQ(seen["sections"], Json({"Findings", "Timeline", "Critical path", "Spans", "CPU",
                                    "Scheduling", "System calls", "Files", "Left out"}));
  EXPECT_THAT(seen["findings"][0].get<std::string>(), HasSubstr(markup));
  EXPECT_EQ(seen["foreign_elements"], 0);
  EXPECT_EQ(seen["names"], Json({"t1", markup}));
  EXPECT_EQ(seen["descending"], Json({"2", "1"}));
  EXPECT_EQ(seen["ascending"], Json({"1", "2"}));
  EXPECT_GE(seen["histograms"], 5);
  EXPECT_EQ(seen["has_timer_color"], true);
  EXPECT_THAT(seen["tooltip"].get<std::string>(), HasSubstr(markup + " (2): timer"));
  EXPECT_EQ(seen["whole"], 1'000'000);
  EXPECT_EQ(seen["zoomed"], 500'000);
  EXPECT_LT(seen["wheeled"], 500'000);
}

TEST_F(Report, MergesSlicesThatAreTooMany) {
  if (is_sanitized_build) GTEST_SKIP() << "making this trace takes minutes in a sanitized build";
  constexpr uint64_t switches = 200'000;
  made.declare("sched_waking");
  for (uint64_t turn = 0; turn <= switches; ++turn) made.at(turn).switch_to(1 + turn % 2, 0);
  made.write(path("trace"));
  ok("report trace --tid 1");
  const std::string page = read_file(path("report.html")).value();
  EXPECT_LT(page.size(), 8 * mebibyte);
  EXPECT_THAT(page, Not(HasSubstr(R"("resolution_ns":0,)")));
  const Json seen = use_report(*this, "report.html");
  EXPECT_EQ(seen["errors"], Json::array());
  EXPECT_EQ(seen["whole"], switches * 1000);
  EXPECT_THAT(seen["tooltip"].get<std::string>(), HasSubstr("short ones"));
}

TEST_F(Report, SaysWhatATraceLacksAndWritesNothingOnFailure) {
  tracer_ok({"record", "-o", "trace", "--", program("emitter"), "info", "3"});
  EXPECT_THAT(ok("report trace -o -").out, HasSubstr("tracer record --profile cpu"));
  EXPECT_EQ(Json::parse(ok("report trace -o out.html --json").out)["output"], path("out.html"));
  expect_refusal("report trace -o missing/out.html", 1, "missing/out.html");
  expect_refusal("report trace --tid 1", 1, "no thread 1");
  EXPECT_FALSE(exists("report.html"));
}

}  // namespace
}  // namespace tracer::test
