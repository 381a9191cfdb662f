// Programs that fork, close descriptors, take signals and end abruptly.

#include <set>

#include "tests/end_to_end/host_fixture.h"

namespace tracer::test {
namespace {

class Hosts : public EachRingHostTest {
 protected:
  void expect_child_to_trace_on(std::string_view name, const std::string& scenario) {
    Process host = start_program(name, {scenario});
    const int64_t child = std::stoi(host.read_line());
    const int64_t parent = host.pid();
    expect_to_follow_rules(host);
    expect_clean_end(host);
    const Trace trace = read_steps();
    EXPECT_THAT(trace.numbers(), ElementsAre(1, 2, 5, 9));
    EXPECT_THAT(trace.numbers("pid"), ElementsAre(parent, child, child, parent));
    EXPECT_NE(child, parent);
  }

  static size_t count_processes(const Trace& trace) {
    const std::vector<int64_t> pids = trace.numbers("pid");
    return std::set(pids.begin(), pids.end()).size();
  }
};
TRACER_TEST_HOST_ON_EACH_RING(Hosts);

TEST_P(Hosts, AForkedChildTracesUnderItsOwnPid) {
  start_recording();
  expect_child_to_trace_on("host_lives", "fork");
}

TEST_P(Hosts, ADaemonisedChildTracesUnderItsOwnPid) {
  start_recording();
  expect_child_to_trace_on("host_lives", "daemon");
}

TEST_P(Hosts, ForkWhileAnotherThreadIsInMidEvent) {
  start_recording();
  ok("enable -u trap:*");
  expect_child_to_trace_on("host_signals", "fork");
  EXPECT_EQ(read_trace(path("trace")).named("trap:text").size(), 1);
}

TEST_P(Hosts, ForkOftenBesideABusyWriter) {
  ok_each({"create noise --snapshot -o noise", "enable -u noise:*", "start"});
  start_recording();
  run_program("host_lives", {"fork_often"});
  const Trace trace = read_steps();
  EXPECT_EQ(trace.numbers(), count_up(1, 50));
  EXPECT_EQ(count_processes(trace), 50);
}

TEST_P(Hosts, ExecVforkAndSpawn) {
  start_recording();
  run_program("host_lives", {"exec"});
  const Trace trace = read_steps();
  EXPECT_EQ(trace.numbers(), count_up(1, 6));
  EXPECT_EQ(count_processes(trace), 4);
}

TEST_P(Hosts, OneEventSurvivesAnAbruptEnd) {
  start_recording();
  EXPECT_EQ(run(command({program("host_lives"), "_exit"})).status, 7);
  EXPECT_EQ(run(command({program("host_lives"), "abort"})).status, 128 + SIGABRT);
  EXPECT_EQ(run(command({program("host_lives"), "kill"})).status, 128 + SIGKILL);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 1, 1));
}

TEST_P(Hosts, AFirstEventMayInterruptTheAllocator) {
  if (is_sanitized_build) GTEST_SKIP() << "the sanitizer replaces the allocator";
  start_recording();
  set_variable("MALLOC_ARENA_MAX", "1");
  run_program("host_signals", {"malloc"});
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1));
}

TEST_P(Hosts, SignalsAtTenKilohertzEmitInsideEvents) {
  start_recording();
  const size_t emitted = std::stoul(run_program("host_signals", {"10kHz"}).out);
  std::vector<int64_t> numbers = read_steps().numbers();
  std::ranges::sort(numbers);
  EXPECT_EQ(numbers, count_up(1, emitted));
}

TEST_P(Hosts, SiglongjmpOutOfAnEventStallsNeitherRulesNorForkNorExit) {
  start_recording();
  ok("enable -u trap:*");
  Process host = start_program("host_signals", {"siglongjmp"});
  host.read_line();
  expect_to_follow_rules(host);
  expect_clean_end(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 5, 8, 9));
}

class HostLife : public HostTest {
 protected:
  // The host reconnects, and maps new rings, while it holds its files.
  void expect_descriptors_untouched(const std::string& limit) {
    start_recording();
    Process host(command({"prlimit", "--nofile=" + limit, program("host_lives"), "descriptors"}));
    host.read_line();
    expect_to_follow_rules(host);
    EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2, 5));
    ok("daemon stop");
    ASSERT_TRUE(becomes(host, false));
    std::filesystem::remove_all(path("trace"));
    start_recording();
    ASSERT_TRUE(becomes(host, true));
    host.ask("6");
    expect_clean_end(host);
    EXPECT_THAT(read_steps().numbers(), ElementsAre(6));
  }
};

TEST_F(HostLife, ClosingAllDescriptorsHarmsNeitherSide) { expect_descriptors_untouched("1024"); }

TEST_F(HostLife, ALimitOf32DescriptorsIsAllTheProgramsOwn) { expect_descriptors_untouched("32"); }

TEST_F(HostLife, AFrozenDaemonDelaysTheStartOnlyUntilTheTimeout) {
  start_recording();
  std::vector<Process> hosts;
  {
    const Frozen daemon(daemon_pid().value());
    for (const auto& [setting, least_ms] :
         {std::pair<std::optional<std::string>, uint64_t>{std::nullopt, 250},
          {"0", 0},
          {"600", 600}}) {
      set_variable("TRACER_REGISTER_TIMEOUT", setting);
      const uint64_t started = monotonic_ns();
      Process& host = hosts.emplace_back(start_program("host_lives", {"serve"}));
      host.read_line();
      EXPECT_GE(monotonic_ns() - started, least_ms * millisecond);
      EXPECT_EQ(host.ask("1"), "0");
    }
  }
  for (Process& host : hosts) {
    ASSERT_TRUE(becomes(host, true));
    host.ask("2");
  }
  EXPECT_THAT(read_steps().numbers(), ElementsAre(2, 2, 2));
}

TEST_F(HostLife, PthreadExitFromMainEndsWithTheLastThread) {
  start_recording();
  Process host = start_program("host_lives", {"pthread_exit"});
  host.read_line();
  expect_to_follow_rules(host);
  const Result result = host.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "flushed by exit");
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 2, 5, 9));
}

TEST_F(HostLife, AWorkerThatDropsRootMovesToItsNewUsersRings) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can drop root";
  start_recording();
  Process host = start_program("host_lives", {"drop_root"});
  const std::string maps = "/proc/" + host.read_line() + "/maps";
  const auto rings_of = [](const std::string& file) {
    std::set<std::string> inodes;
    for (const std::string& line : split(read_file(file).value(), '\n')) {
      if (line.find("/memfd:") != std::string::npos) inodes.insert(split(line, ' ').at(4));
    }
    return inodes;
  };
  const std::set<std::string> roots = rings_of("/proc/" + std::to_string(host.pid()) + "/maps");
  ASSERT_THAT(roots, Not(IsEmpty()));
  EXPECT_TRUE(eventually([&] {
    return std::ranges::none_of(rings_of(maps), [&](auto& inode) { return roots.contains(inode); });
  }));
  expect_to_follow_rules(host);
  expect_clean_end(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(1, 5, 9));
  EXPECT_TRUE(std::ranges::any_of(
      std::filesystem::directory_iterator(path("trace/ust")), [](const auto& file) {
        return glob_matches("*_u65534_*", file.path().filename().native());
      }));
}

TEST_F(HostLife, APauseLeavesNoThreadAndLosesNoEvent) {
  start_recording();
  Process host = start_program("host_lives", {"pause_often"});
  host.read_line();
  expect_to_follow_rules(host);
  expect_clean_end(host);
  std::vector<int64_t> expected = count_up(1, 100);
  expected.push_back(5);
  EXPECT_EQ(read_steps().numbers(), expected);
}

TEST_F(HostLife, ResumingCatchesUpWithTheRules) {
  start_recording();
  Process host = start_program("host_lives", {"pause"});
  host.read_line();
  ok("disable-event -u host:*");
  host.ask("");
  EXPECT_EQ(host.ask("1"), "0");
  expect_to_follow_rules(host);
  EXPECT_THAT(read_steps().numbers(), ElementsAre(5));
}

}  // namespace
}  // namespace tracer::test
