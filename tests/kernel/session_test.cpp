#include <csignal>

#include "tests/kernel/fixture.h"
#include "tests/support/bpf_programs.h"

namespace tracer::test {
namespace {

using KernelSession = KernelTest;

TEST_F(KernelSession, RulesChangeWhileItRuns) {
  Process workload = start_workload();
  const auto act = [&] {
    workload.ask("seek 1");
    workload.ask("path 5");
    return std::stoll(workload.ask("child 0"));
  };
  start_session_for(workload.pid(), {"--syscall access"});
  act();
  enable("--syscall lseek");
  enable("sched_process_fork,task_newtask");
  const int64_t second = act();
  ok_each({"disable-event -k --syscall lseek", "disable-event -k sched_process_fork,task_newtask"});
  act();
  enable("--syscall lseek");
  enable("task_newtask");
  const int64_t fourth = act();

  const Trace trace = stop_and_read();
  EXPECT_EQ(trace.named("syscall_entry_access").size(), 4);
  EXPECT_THAT(seeks(trace), ElementsAre(1, 3));
  EXPECT_THAT(numbers_of(trace, "sched_process_fork", "child_tid"), ElementsAre(second));
  EXPECT_THAT(numbers_of(trace, "task_newtask", "pid"), ElementsAre(second, fourth));
}

TEST_F(KernelSession, StopsAndStartsAgain) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek"});
  workload.ask("seek 2");
  EXPECT_THAT(seeks(stop_and_read()), ElementsAre(0, 1));
  workload.ask("seek 2");
  ok("start");
  workload.ask("seek 2");
  EXPECT_THAT(seeks(stop_and_read()), ElementsAre(0, 1, 4, 5));
}

TEST_F(KernelSession, TwoKeepTheirOwnRulesAndLives) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek,access"});
  workload.ask("seek 1");
  create_session_for(workload.pid(), "other");
  enable("--syscall lseek");
  ok("start");
  workload.ask("seek 1");
  workload.ask("path 5");
  ok("destroy trace");
  workload.ask("seek 1");
  ok("destroy other");

  const Trace first = read_trace(path("trace"));
  const Trace second = read_trace(path("other"));
  EXPECT_THAT(seeks(first), ElementsAre(0, 1));
  EXPECT_THAT(seeks(second), ElementsAre(1, 2));
  EXPECT_EQ(first.named("syscall_entry_access").size(), 1);
  EXPECT_THAT(second.named("syscall_entry_access"), IsEmpty());
}

TEST_F(KernelSession, AKilledDaemonLeavesNoProgram) {
  if (backend() != "bpf") GTEST_SKIP() << "only the eBPF back end has programs";
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek", "sched_switch,task_newtask"});
  const BpfPrograms programs = programs_held_by(daemon_pid().value());
  ASSERT_GE(count_loaded(programs), 4);
  send_signal(open_process(daemon_pid().value()), SIGKILL);
  EXPECT_TRUE(eventually_unloaded(programs));
}

}  // namespace
}  // namespace tracer::test
