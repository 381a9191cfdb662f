#include "tests/end_to_end/capture_fixture.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class KernelCapture : public KernelTest {
 protected:
  void start_for(pid_t pid, const std::string& session_options,
                 const std::string& channel_options) {
    ok_each({"create s -o trace " + session_options, "track -k --pid " + std::to_string(pid),
             "enable-channel -k c " + channel_options});
    enable("-c c --syscall lseek");
    ok("start");
  }

  Trace read_archive(const std::string& line) {
    return read_trace(nlohmann::json::parse(ok(line + " --json").out)["path"]);
  }
};

void expect_state_of(const Trace& trace, pid_t pid) {
  EXPECT_THAT(numbers_of(trace, "lttng_statedump_process_state", "tid"), testing::Contains(pid));
  EXPECT_EQ(trace.named("lttng_statedump_end").size(), 1);
  EXPECT_EQ(trace.discarded_events + trace.discarded_packets, 0);
}

TEST_F(KernelCapture, ASnapshotHasTheNewestEventsOfBothDomainsAndTheState) {
  Process workload = start_workload();
  start_for(workload.pid(), "--snapshot", "--subbuf-size 4k --num-subbuf 4");
  ok("enable -u workload:after");
  workload.ask("seek 5000");
  workload.ask("sandwich 1");
  for (const char* command : {"status", "stop"}) {
    ok(command);
    const Trace trace = read_archive("snapshot record");
    ASSERT_GT(seeks(trace).size(), 100);
    EXPECT_LT(seeks(trace).size(), 5000);
    EXPECT_EQ(seeks(trace).back(), 5000);
    EXPECT_EQ(trace.named("workload:after").size(), 1);
    expect_state_of(trace, workload.pid());
  }
  ok_each({"clear", "start"});
  workload.ask("seek 2");
  EXPECT_THAT(seeks(read_archive("snapshot record")), ElementsAre(5001, 5002));
}

TEST_F(KernelCapture, ASnapshotIsWholeWhileTheKernelWrites) {
  Process workload = start_workload();
  start_for(workload.pid(), "--snapshot", "--subbuf-size 8k --num-subbuf 4");
  workload.ask("seek 1");
  workload.write_line("seek 2000000000");
  for (int round = 0; round < 3; ++round) {
    const Trace trace = read_archive("snapshot record");
    const std::vector<int64_t> numbers = seeks(trace);
    EXPECT_FALSE(numbers.empty());
    EXPECT_EQ(std::ranges::adjacent_find(numbers, std::greater_equal()), numbers.end());
    expect_state_of(trace, workload.pid());
  }
}

TEST_F(KernelCapture, EachChunkHasItsEventsOnceAndTheState) {
  Process workload = start_workload();
  start_for(workload.pid(), "", "--tracefile-size 16k");
  workload.ask("seek 5");
  ok("clear");
  std::vector<int64_t> numbers;
  for (int round = 0; round < 3; ++round) {
    workload.write_line("seek 1000");
    if (round == 2) {
      for (int answer = 0; answer < 3; ++answer) workload.read_line();
    }
    const Trace chunk = read_archive("rotate");
    std::ranges::copy(seeks(chunk), std::back_inserter(numbers));
    expect_state_of(chunk, workload.pid());
  }
  expect_run(numbers, 5, 3000);
  expect_run(seeks(stop_and_read()), 5, 3000);
}

}  // namespace
}  // namespace tracer::test
