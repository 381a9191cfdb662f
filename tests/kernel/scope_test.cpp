// Whose events are recorded.

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using testing::AnyOf;
using testing::Contains;

using Scope = KernelTest;
using SystemScope = GuestTest;

std::set<int64_t> executed_and_forked(const Trace& trace) {
  std::set<int64_t> threads;
  for (const int64_t tid : numbers_of(trace, "sched_process_exec", "tid")) threads.insert(tid);
  for (const Event& fork : trace.named("sched_process_fork")) {
    EXPECT_THAT(threads, Contains(fork.fields.number("parent_tid")));
    threads.insert(fork.fields.number("child_tid"));
  }
  return threads;
}

TEST_F(Scope, RecordFollowsDescendantsAndNoBystander) {
  Process bystander = start_workload();
  bystander.ask("seek 1000");
  Process recorder(
      record_command("-k sched_switch,sched_waking,sched_process_* --syscall lseek,execve",
                     {"sh", "-c", "\"$0\"; exit", program("kernel_workload")}));
  recorder.read_line();
  recorder.ask("seek 2");
  for (const char* request : {"seek 5", "sleep 5", "child 5"}) bystander.ask(request);
  const int64_t grandchild = std::stoll(recorder.ask("child 3"));
  ASSERT_EQ(recorder.wait().status, 0);

  const Trace trace = read_trace(path("trace"));
  ASSERT_THAT(trace.events, Not(IsEmpty()));
  EXPECT_THAT(trace.events[0].name, AnyOf("sched_process_exec", "syscall_exit_execve"));
  EXPECT_EQ(seeks(trace), counting(5));
  EXPECT_EQ(trace.named("sched_process_exec").size(), 2);

  const std::set<int64_t> family = executed_and_forked(trace);
  EXPECT_THAT(family, AllOf(Contains(grandchild), Not(Contains(bystander.pid()))));
  for (const Event& event : trace.named("sched_switch")) {
    EXPECT_THAT(family, AnyOf(Contains(event.fields.number("prev_tid")),
                              Contains(event.fields.number("next_tid"))));
  }
  // A sleeper is woken and switched to while some other task is the current one.
  const auto leaving = numbers_of(trace, "sched_switch", "prev_tid");
  const auto arriving = numbers_of(trace, "sched_switch", "next_tid");
  EXPECT_GE(std::ranges::count(leaving, grandchild), 2);
  EXPECT_GE(std::ranges::count(arriving, grandchild), 2);
  EXPECT_THAT(numbers_of(trace, "sched_waking", "tid"),
              AllOf(Contains(grandchild), Not(Contains(bystander.pid()))));
}

TEST_F(Scope, TheWorkersOfIoUringBelongToTheirProcess) {
  const Result result =
      run(record_command("-k sched_switch,sched_process_*", {program("ring_reader")}));
  if (result.status == 77) GTEST_SKIP() << "this kernel has no io_uring";
  ASSERT_EQ(result.status, 0) << result;
  const int64_t pid = numbers_of(read_trace(path("trace")), "sched_process_exec", "tid").at(0);
  std::vector<int64_t> processes;
  const nlohmann::json answer = nlohmann::json::parse(ok("analyze cpu trace --json").out);
  for (const nlohmann::json& thread : answer["threads"]) {
    if (thread["comm"].get<std::string>().starts_with("iou-wrk"))
      processes.push_back(thread["pid"]);
  }
  EXPECT_THAT(processes, ElementsAre(pid));
}

TEST_F(SystemScope, SystemWideTakesBystandersToo) {
  Process bystander = start_workload();
  bystander.ask("seek 7000");
  Process recorder(record_command("--system-wide -k sched_process_fork --syscall lseek",
                                  {program("kernel_workload")}));
  recorder.read_line();
  recorder.ask("seek 2");
  const int64_t child = std::stoll(bystander.ask("child 2"));
  ASSERT_EQ(recorder.wait().status, 0);
  const Trace trace = read_trace(path("trace"));
  EXPECT_THAT(seeks(trace), testing::IsSupersetOf({0, 1, 7000, 7001}));
  EXPECT_THAT(numbers_of(trace, "sched_process_fork", "child_tid"), Contains(child));
}

class Tracking : public KernelTest {
 protected:
  // Tracks the first workload, then both, then the second. `values` tell them apart.
  void expect_tracking_by(std::string_view attribute, const std::array<std::string, 2>& values) {
    const auto seek_in_both = [&] {
      first_.ask("seek 1");
      second_.ask("seek 1");
    };
    second_.ask("seek 100");
    ok("create s -o trace");
    ok(fmt::format("track -k --{} {}", attribute, values[0]));
    enable("--syscall lseek");
    ok("start");
    seek_in_both();
    ok(fmt::format("track -k --{} {}", attribute, values[1]));
    seek_in_both();
    ok(fmt::format("untrack -k --{} {}", attribute, values[0]));
    seek_in_both();
    EXPECT_THAT(seeks(stop_and_read()), ElementsAre(0, 1, 101, 102));
  }

  Process first_ = start_workload();
  Process second_ = start_workload();
};

TEST_F(Tracking, ByPid) {
  expect_tracking_by("pid", {std::to_string(first_.pid()), std::to_string(second_.pid())});
}

TEST_F(Tracking, ByUser) {
  const auto become_unique_user = [](Process& workload) {
    std::string user = std::to_string(1'900'000'000 + workload.pid());
    workload.ask("user " + user);
    return user;
  };
  expect_tracking_by("uid", {become_unique_user(first_), become_unique_user(second_)});
}

TEST_F(Tracking, ByUserInsideItsNamespace) {
  const auto start_as = [&](int id) {
    Process workload(command({"unshare", fmt::format("--map-user={}", id),
                              fmt::format("--map-group={}", id + 1), program("kernel_workload")}));
    workload.read_line();
    return workload;
  };
  const int id = 1'900'000'000 + 4 * getpid();
  Process inside = start_as(id);
  Process other = start_as(id + 2);
  first_.ask("seek 100");
  other.ask("seek 200");
  ok_each({"create s -o trace", fmt::format("track -k --vuid {},{}", id, id + 2),
           fmt::format("track -k --vgid {}", id + 1)});
  enable("--syscall lseek");
  ok("start");
  for (Process* workload : {&first_, &inside, &other}) workload->ask("seek 2");
  const Trace trace = stop_and_read();
  EXPECT_EQ(seeks(trace), counting(2));
  EXPECT_THAT(numbers_of({{}, trace.state, {}}, "lttng_statedump_process_state", "pid"),
              AllOf(Not(IsEmpty()), testing::Each(inside.pid())));
}

TEST_F(Tracking, ByCgroup) {
  if (!in_guest()) GTEST_SKIP() << "this test makes cgroups, so it runs only in a guest";
  const auto enter_new_cgroup = [](const Process& workload) {
    std::string folder = fmt::format("/sys/fs/cgroup/test-{}", workload.pid());
    std::filesystem::create_directory(folder);
    EXPECT_TRUE(std::ofstream(folder + "/cgroup.procs") << workload.pid() << std::flush);
    return folder;
  };
  const std::string by_path = enter_new_cgroup(first_);
  const std::string by_id = std::to_string(inode_of(enter_new_cgroup(second_)));
  expect_tracking_by("cgroup", {by_path, by_id});
}

}  // namespace
}  // namespace tracer::test
