#include <fmt/core.h>

#include "tests/kernel/fixture.h"
#include "tests/support/aggregates.h"

namespace tracer::test {
namespace {

class KernelAggregates : public KernelTest {};

TEST_F(KernelAggregates, EachRuleCountsAfterItsOwnFilter) {
  Process workload = start_workload();
  start_session_for(
      workload.pid(),
      {"--syscall lseek --aggregate count",
       "--syscall lseek --aggregate histogram:offset --by procname,fd --filter offset>1",
       "--syscall access --aggregate sum:ret --by filename,$duration --filter ret>0",
       "--syscall access --aggregate count --by filename",
       "--syscall lseek --filter $duration>0&&offset==7"});
  for (const char* request : {"seek 100", "path 3", "path 3", "path 200"}) workload.ask(request);
  const Trace trace = stop_and_read();
  workload.ask("seek 5");

  EXPECT_THAT(numbers_of(trace, "syscall_*", "offset"), ElementsAre(7));
  EXPECT_EQ(read_counts(*this),
            (Counts{{"syscall_entry_lseek", 100}, {"syscall_exit_lseek", 100}}));
  const nlohmann::json offsets =
      read_aggregates(*this, 2).at("syscall_entry_lseek 100 kernel_workload");
  EXPECT_EQ(offsets.at("sum"), 99 * 100 / 2 - 1);
  std::vector<int> counts;
  for (const auto& bucket : offsets.at("histogram")) counts.push_back(bucket.at("count"));
  EXPECT_THAT(counts, ElementsAre(2, 4, 8, 16, 32, 36));
  EXPECT_EQ(offsets.at("histogram").front().at("min"), 2);
  EXPECT_THAT(read_counts(*this, 3), IsEmpty());
  EXPECT_EQ(read_counts(*this, 4),
            (Counts{{"syscall_entry_access /xx", 2},
                    {"syscall_entry_access /" + std::string(93, 'x') + "…", 1}}));
}

TEST_F(KernelAggregates, DurationsAndNegativeResults) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall clock_nanosleep --aggregate histogram:$duration",
                                     "--syscall access --aggregate histogram:ret"});
  const uint64_t before = monotonic_ns();
  for (const char* request : {"sleep 3", "path 3"}) workload.ask(request);
  const nlohmann::json sleeps = read_aggregates(*this).at("syscall_exit_clock_nanosleep");
  EXPECT_EQ(sleeps.at("count"), 3);
  EXPECT_GE(sleeps.at("histogram").front().at("max"), 5 * millisecond);
  EXPECT_GE(sleeps.at("sum"), 15 * millisecond);
  EXPECT_LE(sleeps.at("sum"), monotonic_ns() - before);
  const nlohmann::json results = read_aggregates(*this, 2).at("syscall_exit_access");
  EXPECT_EQ(results.at("sum"), -ENOENT);
  EXPECT_EQ(results.at("histogram").at(0).at("max"), -1);
}

TEST_F(KernelAggregates, KeysBeyondTheLimitAreInAnOverflowRow) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek --aggregate count --by offset"});
  workload.ask("ticking 5000");
  const Counts counts = read_counts(*this);
  EXPECT_EQ(counts.size(), 4097);
  EXPECT_EQ(counts.at("overflow"), 904);
}

TEST_F(KernelAggregates, ATracepointIsCountedAsItIsRecorded) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"sched_switch"});
  ok("stop");
  enable("sched_switch --aggregate count --by prev_comm");
  ok_each({"clear", "start"});
  workload.ask("sleep 20");
  const Trace trace = stop_and_read();
  Counts recorded;
  for (const Event& event : trace.named("sched_switch"))
    ++recorded["sched_switch " + event.fields.text("prev_comm")];
  EXPECT_GE(recorded["sched_switch kernel_workload"], 20);
  EXPECT_EQ(read_counts(*this), recorded);
  expect_refusal("enable -k sched_switch --aggregate sum:prev_pri", 2, "did you mean 'prev_prio'");
}

}  // namespace
}  // namespace tracer::test
