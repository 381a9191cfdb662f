// User-space probes are only in tracked processes, and end none.

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>
#include <fstream>
#include <numeric>

#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class ProbeScope : public KernelTest {
 protected:
  // A copy, so that no other test's probes are in it.
  void SetUp() override {
    KernelTest::SetUp();
    std::filesystem::copy_file(program("returning"), path("with space"));
    std::filesystem::create_symlink("with space", path("returning"));
    set_variable("LD_LIBRARY_PATH", TRACER_BUILD_FOLDER "/lib");
  }

  static Process start(Command started) {
    Process process(std::move(started));
    process.read_line();
    return process;
  }
  Process start_returning() { return start(command({path("returning")})); }
  Process start_recording(const std::string& function) {
    return start(record_command("--userspace-function=./returning:" + function,
                                {"sh", "-c", "./returning; exit"}));
  }

  static bool becomes_patched(Process& process, bool patched) {
    return eventually([&] { return process.ask("patched 0") == (patched ? "1" : "0"); });
  }
};

TEST_F(ProbeScope, TheCommandsProbeIsInNoBystander) {
  Process earlier = start_returning();
  Process recorder = start_recording("leave_cold");
  Process later = start_returning();
  EXPECT_EQ(recorder.ask("patched 0"), "1");
  EXPECT_EQ(earlier.ask("patched 0"), "0");
  EXPECT_EQ(later.ask("patched 0"), "0");
}

TEST_F(ProbeScope, TheCommandsDescendantsKeepItWhileOthersEnd) {
  utsname system{};
  uname(&system);
  if (backend() == "bpf" && strverscmp(system.release, "6.12") < 0)
    set_variable("RETURNING_PAUSES", "1");
  Process recorder = start_recording("leave_cold");
  recorder.ask("family 8");
  ASSERT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(read_trace(path("trace")).events, testing::SizeIs(8 * 3 * 2 * 2));
}

TEST_F(ProbeScope, OnlyTrackedProcessesHaveIt) {
  Process one = start_returning();
  Process other = start_returning();
  start_session_for(one.pid(), {"--userspace-probe=./returning:leave_cold"});
  EXPECT_EQ(one.ask("patched 0"), "1");
  EXPECT_EQ(other.ask("patched 0"), "0");
  ok(fmt::format("track -k --pid {}", other.pid()));
  EXPECT_EQ(other.ask("patched 0"), "1");
  ok(fmt::format("untrack -k --pid {}", one.pid()));
  EXPECT_TRUE(becomes_patched(one, false));
  other.ask("cold 3");
  EXPECT_EQ(numbers_of(stop_and_read(), "leave_cold", "arg1"), counting(3));
}

TEST_F(ProbeScope, AProgramThatStartsAsATrackedUserGetsIt) {
  const uid_t user = 1'900'000'000 + getpid();
  for (const auto& reachable : {home(), home() + "/.."}) chmod(reachable.c_str(), 0755);
  ok_each({"create s -o trace", fmt::format("track -k --uid {}", user)});
  enable("--userspace-probe=./returning:leave_cold");
  ok("start");
  Command as_user = command({path("returning")});
  as_user.user = user;
  as_user.environment["ASAN_OPTIONS"] = "detect_leaks=0";
  Process tracked = start(as_user);
  EXPECT_TRUE(becomes_patched(tracked, true));
  EXPECT_EQ(start_returning().ask("patched 0"), "0");
}

TEST_F(ProbeScope, AKilledDaemonLeavesNoDefinition) {
  if (backend() != "bpf") GTEST_SKIP() << "only the eBPF back end defines probes in tracefs";
  const auto definitions = [&] {
    return run_ok(command({"unshare", "--mount", "sh", "-c",
                           "mount -t tracefs none /mnt && cat /mnt/uprobe_events"}))
        .out;
  };
  Process tracked = start_returning();
  start_session_for(tracked.pid(), {"--userspace-probe=./returning:leave_cold"});
  const std::string own = split(split(definitions(), '\n').back(), ' ').front();
  ASSERT_THAT(own, HasSubstr("tracer_probes_"));
  EXPECT_THAT(ok("list -k").out, Not(HasSubstr(" p0")));
  send_signal(open_process(*daemon_pid()), SIGKILL);
  EXPECT_TRUE(eventually([&] { return definitions().find(own) == std::string::npos; }));
  EXPECT_EQ(tracked.ask("patched 0"), "0");
}

class Returns : public ProbeScope {
 protected:
  // Has the function called four times. Returns the warnings.
  std::string expect_results(const std::string& function, const std::string& kind,
                             const std::vector<int64_t>& results) {
    Process recorder = start_recording(function);
    EXPECT_EQ(std::stoll(recorder.ask(kind + " 4")), std::reduce(results.begin(), results.end()));
    const Result result = recorder.wait();
    EXPECT_EQ(result.status, 0);
    const Trace trace = read_trace(path("trace"));
    EXPECT_EQ(numbers_of(trace, "*_entry", "arg1"), counting(4));
    EXPECT_EQ(numbers_of(trace, "*_return", "ret"), results);
    const std::vector<int64_t> callers = numbers_of(trace, "*_return", "ip");
    EXPECT_THAT(callers, testing::Each(AllOf(callers.at(0), Not(0))));
    return result.err;
  }
};

TEST_F(Returns, AFunctionMayThrow) {
  EXPECT_THAT(expect_results("leave_by_throw", "throw", {0, 4}), Not(HasSubstr("return probe")));
}

TEST_F(Returns, AFunctionMaySwitchStacks) {
  EXPECT_THAT(expect_results("leave_later", "fibers", {0, 2, 4, 6}),
              Not(HasSubstr("return probe")));
}

TEST_F(Returns, AreFoundInAColdPieceWithoutASymbol) {
  EXPECT_THAT(expect_results("leave_cold", "cold", {0, 2, 4, 6}), Not(HasSubstr("return probe")));
}

TEST_F(Returns, ThroughATailCallAreRecordedWithAWarning) {
  EXPECT_THAT(expect_results("leave_by_tail", "tail", {0, 2, 4, 6}),
              HasSubstr("needs a return probe, since it may end in the tail call"));
}

TEST_F(Returns, ThroughAnIndirectJumpAreRecordedWithAWarning) {
  EXPECT_THAT(expect_results("leave_indirect", "indirect", {0, 2, 4, 6}),
              HasSubstr("needs a return probe, since it may leave by the indirect jump"));
}

TEST_F(Returns, OfAnEmptyFunctionFollowItsEntry) {
  Process recorder = start_recording("leave_at_once");
  recorder.ask("empty 1");
  recorder.wait();
  EXPECT_THAT(read_trace(path("trace")).names(),
              ElementsAre("leave_at_once_entry", "leave_at_once_return"));
}

using GoProbes = KernelTest;

TEST_F(GoProbes, SurviveAStackThatGrows) {
  std::ofstream(path("deep.go")) << R"(package main
//go:noinline
func descend(left, step int) int {
	var room [200]int
	room[left] = step
	if left == 0 { return 0 }
	return descend(left-1, step) + room[left]
}
func main() { print(descend(150, 2)) }
)";
  run_ok(command({"go", "build", "-o", "deep", "deep.go"}));
  const Trace trace = record("--userspace-function=./deep:main.descend", {"./deep"});
  std::vector<int64_t> left = numbers_of(trace, "*_entry", "arg1");
  std::ranges::reverse(left);
  EXPECT_EQ(left, counting(151));
  EXPECT_THAT(numbers_of(trace, "*_entry", "arg2"), testing::Each(2));
  const std::vector<int64_t> results = numbers_of(trace, "*_return", "ret");
  ASSERT_EQ(results.size(), 151);
  EXPECT_EQ(results.back(), 300);
}

}  // namespace
}  // namespace tracer::test
