#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using testing::Each;

using Filters = KernelTest;

TEST_F(Filters, AnEventIsKeptOnceIfAnyRuleAccepts) {
  Process workload = start_workload();
  start_session_for(workload.pid(),
                    {"--syscall *seek --filter offset%4==1&&fd==100",
                     "--syscall lseek --filter offset>6", "--syscall lseek --filter ret==2"});
  workload.ask("seek 10");
  enable("--syscall lseek");
  workload.ask("seek 2");
  const Trace trace = stop_and_read();
  EXPECT_THAT(seeks(trace), ElementsAre(1, 5, 7, 8, 9, 10, 11));
  EXPECT_THAT(numbers_of(trace, "syscall_exit_lseek", "ret"), ElementsAre(2, 10, 11));
}

TEST_F(Filters, NameContextsThatTheChannelLacks) {
  Process workload = start_workload();
  const std::string own = fmt::format(
      R"($ctx.procname=="kernel_w*"&&$ctx.vtid=={0}&&$ctx.pid=={0}&&$ctx.uid==0&&$ctx.cpu_id>=0)",
      workload.pid());
  start_session_for(workload.pid(), {"--syscall lseek --filter " + own,
                                     "--syscall access --filter !(" + own + ")"});
  workload.ask("seek 1");
  workload.ask("path 5");
  EXPECT_THAT(ok("status").out, HasSubstr("eBPF"));
  EXPECT_THAT(stop_and_read().names(), ElementsAre("syscall_entry_lseek", "syscall_exit_lseek"));
}

TEST_F(Filters, ApplyToFastPathsAndOtherTracepoints) {
  Process workload = start_workload();
  start_session_for(
      workload.pid(),
      {R"(sched_switch --filter prev_comm=="*_work*"&&prev_state==1&&prev_comm!=next_comm)",
       "sched_process_fork --filter vtids[0]==child_tid",
       "sys_enter --filter id==8&&args[1]>=2&&args[1]<4", "sched_waking --filter tid<0"});
  workload.ask("seek 6");
  workload.ask("sleep 3");
  const int64_t child = std::stol(workload.ask("child 0"));
  const Trace trace = stop_and_read();
  EXPECT_GE(trace.named("sched_switch").size(), 3U);
  EXPECT_THAT(numbers_of(trace, "sched_switch", "prev_tid"), Each(workload.pid()));
  EXPECT_THAT(numbers_of(trace, "sched_switch", "prev_state"), Each(1));
  EXPECT_THAT(numbers_of(trace, "sched_process_fork", "child_tid"), ElementsAre(child));
  EXPECT_THAT(numbers_of(trace, "sys_enter", "id"), ElementsAre(8, 8));
  EXPECT_THAT(trace.named("sched_waking"), IsEmpty());
}

TEST_F(Filters, RulesForOneProbeShareIt) {
  Process stopped(command({"sh", "-c", "read go && exec \"$0\" calls 10", program("probed")}));
  const std::string probe = fmt::format(
      "weigh --userspace-function={}:weigh --string-args 2 --filter ", program("probed"));
  start_session_for(stopped.pid(), {probe + R"(arg1<3&&arg2=="p*r")", probe + "arg1==2||arg1==7",
                                    probe + "ret==-2"});
  stopped.write_line("");
  ASSERT_EQ(stopped.wait().status, 0);
  const Trace trace = stop_and_read();
  EXPECT_THAT(numbers_of(trace, "weigh_entry", "arg1"), ElementsAre(0, 1, 2, 7));
  EXPECT_THAT(numbers_of(trace, "weigh_return", "ret"), ElementsAre(-2));
}

TEST_F(Filters, ApplyToSamples) {
  const Trace trace =
      record("--sample=200 --filter ip>0&&tid==$ctx.tid", {program("probed"), "spin", "500"});
  ASSERT_THAT(trace.named("cpu_sample"), Not(IsEmpty()));
  EXPECT_THAT(numbers_of(trace, "cpu_sample", "ip"), Each(testing::Gt(0)));
}

TEST_F(Filters, ChangeWithNoGapAndNoDouble) {
  Process workload = start_workload();
  start_session_for(workload.pid(),
                    {"--syscall lseek --filter offset%2==0", "sys_exit --filter id==8&&ret%2==0"});
  std::atomic<bool> is_done = false;
  int64_t calls = 0;
  std::thread caller([&] {
    for (; !is_done || calls == 0; calls += 4) {
      workload.ask("seek 4");
      sleep_ns(in_guest() ? 10 * millisecond : millisecond / 2);
    }
  });
  const Result first = tracer(split("enable -k --syscall ls*k --filter offset%4!=3", ' '));
  const Result second = tracer(split("enable -k sys_ex*t --filter id==8&&ret%4!=3", ' '));
  const Result third = tracer(split("disable-event -k lseek,sys_exit", ' '));
  is_done = true;
  caller.join();
  ASSERT_THAT((std::array{first.status, second.status, third.status}), Each(0));
  workload.ask("seek 4");

  const Trace trace = stop_and_read();
  for (std::vector<int64_t> numbers : {seeks(trace), numbers_of(trace, "sys_exit", "ret")}) {
    EXPECT_EQ(std::ranges::count_if(numbers, [](int64_t number) { return number % 4 == 3; }), 0);
    EXPECT_THAT(numbers, testing::Contains(calls + 1));
    std::erase_if(numbers, [](int64_t number) { return number % 2 != 0; });
    for (int64_t& number : numbers) number /= 2;
    EXPECT_EQ(numbers, counting(calls / 2 + 2));
  }
}

TEST_F(Filters, ALatePathFollowsItsEntry) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"-c kept --syscall access --filter mode==4",
                                     "-c dropped --syscall access --filter mode==5",
                                     "-c dropped --syscall access --filter ret<0"});
  workload.ask("untouched 3");
  const Trace trace = stop_and_read();
  const std::vector<Event> entries = trace.named("syscall_entry_access");
  ASSERT_EQ(entries.size(), 1U);
  std::string text = entries[0].fields.text("filename");
  for (const Event& late : trace.named("syscall_path")) text += late.fields.text("path");
  EXPECT_EQ(text, "/xx");
  EXPECT_EQ(trace.named("syscall_exit_access").size(), 1U);
}

TEST_F(Filters, WhatNoEventCanTakeIsRefusedAtOnce) {
  ok("create s -o trace");
  for (const auto& [rule, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--syscall lseek --filter rett<0", "did you mean 'ret'"},
           {"sched_switch --filter next_tid==\"1\"", "^"},
           {"sched_switch --filter $duration>1", "duration"},
           {"--sample=9 --filter callstack_user[0]==1", "cannot index a call stack"}}) {
    const Result result =
        tracer(split(fmt::format("enable -k --backend {} {}", backend(), rule), ' '));
    EXPECT_NE(result.status, 0) << rule;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
  EXPECT_THAT(enable("--syscall l* --filter offset==1").err, Not(HasSubstr("leaves out")));
  EXPECT_THAT(enable("--syscall set* --filter name==1").err,
              HasSubstr("leaves out 'syscall_entry_setxattr'"));
}

}  // namespace
}  // namespace tracer::test
