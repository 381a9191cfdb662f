#include <fmt/core.h>

#include "lib/base/file.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class Durations : public KernelTest {
 protected:
  Process start_timed_calls() {
    Process calls = start_program("timed_calls");
    calls.read_line();
    return calls;
  }

  static void wait_until_reading(const Process& calls) {
    EXPECT_TRUE(eventually([&] {
      return read_file(fmt::format("/proc/{}/syscall", calls.pid())).value_or("").starts_with("0 ");
    }));
  }

  static std::vector<int64_t> naps(const Trace& trace) {
    return numbers_of(trace, "syscall_exit_poll", "timeout_msecs");
  }
};

TEST_F(Durations, TheExitHasTheArgumentsAndThereIsNoEntry) {
  const uint64_t before = monotonic_ns();
  const Trace trace =
      record(R"(--syscall * --filter $duration>0&&duration==$duration)",
             {program("kernel_workload"), "seek", "2", "untouched", "30", "sleep", "1"});
  EXPECT_THAT(trace.named("*syscall_entry_*"), IsEmpty());
  EXPECT_THAT(trace.named("syscall_path"), IsEmpty());
  EXPECT_THAT(numbers_of(trace, "syscall_exit_lseek", "offset"), ElementsAre(0, 1));
  EXPECT_THAT(numbers_of(trace, "syscall_exit_lseek", "ret"), ElementsAre(0, 1));
  EXPECT_EQ(trace.named("syscall_exit_access").back().fields.text("filename"),
            '/' + std::string(29, 'x'));
  EXPECT_THAT(
      numbers_of(trace, "syscall_exit_clock_nanosleep", "duration"),
      ElementsAre(AllOf(testing::Ge(5 * millisecond), testing::Lt(monotonic_ns() - before))));
}

TEST_F(Durations, AFilterNamesArgumentsAndResultTogether) {
  Process workload = start_workload();
  start_session_for(
      workload.pid(),
      {R"(--syscall access --filter $duration>0&&filename=="/xx"&&ret<0)",
       "--syscall lseek --filter $duration>0&&offset==1", "--syscall lseek --filter ret<2"});
  for (const char* request : {"path 2", "untouched 3", "seek 3"}) workload.ask(request);
  const Trace trace = stop_and_read();
  ASSERT_THAT(trace.names(),
              ElementsAre("syscall_exit_access", "syscall_exit_lseek", "syscall_exit_lseek"));
  EXPECT_EQ(trace.events[0].fields.text("filename"), "/xx");
  EXPECT_FALSE(trace.events[1].fields.has("duration"));
  EXPECT_TRUE(trace.events[2].fields.has("duration"));
}

TEST_F(Durations, OnlyACallWhoseEntryWasSeenHasOne) {
  Process calls = start_timed_calls();
  wait_until_reading(calls);
  start_session_for(calls.pid(), {"--syscall read,execve --filter $duration>=0"});
  // The second read ends while the session is stopped, and must not lend its start to the third.
  for (const char* line : {"stop", "start"}) {
    calls.ask("nap 0");
    wait_until_reading(calls);
    ok(line);
  }
  const uint64_t before = monotonic_ns();
  ASSERT_EQ(calls.ask("exec 0"), "ready");
  const auto elapsed = static_cast<int64_t>(monotonic_ns() - before);

  const Trace trace = stop_and_read();
  // The loader reads the libraries.
  EXPECT_THAT(numbers_of(trace, "syscall_exit_read", "fd"),
              AllOf(Not(IsEmpty()), testing::Each(testing::Ne(0))));
  const std::vector<Event> execs = trace.named("syscall_exit_execve");
  ASSERT_EQ(execs.size(), 1U);
  EXPECT_EQ(execs[0].fields.text("filename"), program("timed_calls"));
  EXPECT_THAT(execs[0].fields.number("duration"), AllOf(testing::Gt(0), testing::Le(elapsed)));
}

TEST_F(Durations, ANewProcessDoesNotReturnFromFork) {
  Process recording(
      record_command("--syscall fork --filter $duration>=0", {program("timed_calls")}));
  recording.write_line("fork 0");
  ASSERT_EQ(recording.wait().status, 0);
  EXPECT_THAT(numbers_of(read_trace(path("trace")), "syscall_exit_fork", "ret"),
              ElementsAre(testing::Gt(0)));
}

TEST_F(Durations, TheThresholdMovesByCommandAndFromTheApplication) {
  Process calls = start_timed_calls();
  create_session_for(calls.pid());
  ok_each({"set slow 1h", "set --allow-set"});
  enable("--syscall poll --filter $duration>$var.slow");
  ok("start");
  calls.ask("nap 2");
  ok("set slow 1ms");
  for (const char* request : {"nap 3", "limit 3600000", "nap 4", "limit 1", "nap 5"})
    calls.ask(request);
  EXPECT_THAT(naps(stop_and_read()), ElementsAre(3, 5));
}

}  // namespace
}  // namespace tracer::test
