#include <map>

#include "tests/support/compiler.h"

namespace tracer::test {
namespace {

using testing::ElementsAre;

// Like lines(), with the span ids renumbered from 1 in order of appearance.
std::vector<std::string> numbered(std::vector<Event> events) {
  std::map<std::string, size_t> numbers{{"0", 0}};
  for (Event& event : events) {
    for (auto& field : event.fields.all) {
      if (field.first != "span_id" && event.name != "report:ids") continue;
      field.second = std::to_string(numbers.emplace(field.second, numbers.size()).first->second);
    }
  }
  return lines(events);
}

class Spans : public CompiledProgramTest {
 protected:
  std::string build_spans() { return build("spans", {"-O2", program_source("spans.c")}); }
};
FOR_EACH_COMPILER(Spans);

TEST_P(Spans, EndWithTheirScopeInReverseOrder) {
  record_on_both_paths("scope:*", {build_spans()}, [](const Trace& trace) {
    EXPECT_THAT(numbered(trace.events),
                ElementsAre(R"(scope:request_begin span_id=1 number=7 path="/cart")",
                            "scope:bare_begin span_id=2", "scope:round_begin span_id=3",
                            "scope:round_end span_id=3", "scope:round_begin span_id=4",
                            "scope:round_end span_id=4", "scope:inside", "scope:bare_end span_id=2",
                            "scope:request_end span_id=1"));
  });
}

TEST_P(Spans, CrossThreadsById) {
  record_on_both_paths("handover:*,report:*", {build_spans()}, [](const Trace& trace) {
    EXPECT_THAT(numbered(trace.events),
                ElementsAre("handover:job_begin span_id=1 number=9",
                            "handover:wait_begin span_id=2", "handover:job_end span_id=1",
                            "handover:wait_end span_id=2", "report:ids job=1 wait=2"));
  });
}

TEST_P(Spans, AreEnabledByNameAndHaveIdZeroOtherwise) {
  EXPECT_THAT(numbered(record("handover:wait,handover:job_end,report:*", {build_spans()}).events),
              ElementsAre("handover:wait_begin span_id=1", "handover:wait_end span_id=1",
                          "report:ids job=0 wait=1"));
}

using CxxSpans = CompiledProgramTest;
FOR_EACH_CXX_COMPILER(CxxSpans);

TEST_P(CxxSpans, WorkInTemplatesLambdasMembersAndUnwinding) {
  for (const char* optimisation : {"-O0", "-O2"}) {
    SCOPED_TRACE(optimisation);
    const std::string program = build("cxx", {optimisation, program_source("cxx_features.cpp")});
    EXPECT_THAT(numbered(record("place:*,tracer:printf", {program}).events),
                testing::ElementsAreArray(
                    {"place:static_object", "place:template_begin span_id=1",
                     "place:template_end span_id=1", "place:template_begin span_id=2",
                     "place:template_end span_id=2", "place:inline_begin span_id=3",
                     "place:inline_end span_id=3", "place:lifetime_begin span_id=4",
                     R"(place:declared_begin span_id=5 text="label")",
                     "place:lambda_begin span_id=6", R"(tracer:printf msg="lambda 1")",
                     "place:lambda_end span_id=6", "place:declared_end span_id=5",
                     "place:lifetime_end span_id=4", "place:throw_begin span_id=7",
                     "place:throw_end span_id=7", "place:caught", "place:static_object"}));
  }
}

using Examples = TracerTest;

TEST_F(Examples, ShopRecordsItsOrders) {
  tracer_ok({"record", "-o", path("trace"), "-u", "shop:*", "--", tool("shop")});
  const Trace trace = read_trace(path("trace"));
  EXPECT_THAT(lines(trace.named("shop:sold_out")),
              ElementsAre(R"(shop:sold_out product="teapot")"));
  EXPECT_EQ(
      lines(trace.named("shop:checkout")).at(2),
      R"(shop:checkout order=1003 cents=770 path="/cart/pay" payment=( "transfer" : container = 1 ))");
  EXPECT_EQ(trace.named("shop:*_end").size(), 6U);
}

TEST_F(Examples, JobQueueRecordsEveryJob) {
  tracer_ok({"record", "-o", path("trace"), "-u", "queue:*", "--", tool("job_queue")});
  const Trace trace = read_trace(path("trace"));
  EXPECT_THAT(lines(trace.named("queue:counted")),
              testing::UnorderedElementsAre(R"(queue:counted text="one" words=1)",
                                            R"(queue:counted text="two words" words=2)",
                                            R"(queue:counted text="and three more" words=3)"));
  EXPECT_EQ(trace.named("queue:wait_end").size(), 3U);
}

}  // namespace
}  // namespace tracer::test
