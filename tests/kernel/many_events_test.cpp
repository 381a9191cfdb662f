#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "lib/base/file.h"
#include "tests/kernel/fixture.h"
#include "tests/support/bpf_programs.h"

namespace tracer::test {
namespace {

// Adopts the daemon's orphans, whose statistics then last until the test has read them.
class ManyEvents : public KernelTest {
 protected:
  ManyEvents() { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  ~ManyEvents() override { prctl(PR_SET_CHILD_SUBREAPER, 0); }

  // Waits for every child to end.
  static size_t sleeps_of_detachers() {
    size_t sleeps = 0;
    for (siginfo_t child{}; waitid(P_ALL, 0, &child, WEXITED | WNOWAIT) == 0;) {
      const auto name = read_file(fmt::format("/proc/{}/comm", child.si_pid));
      rusage usage{};
      wait4(child.si_pid, nullptr, 0, &usage);
      if (name == "tracer-detach\n") sleeps += usage.ru_nvcsw;
    }
    return sleeps;
  }

  void expect_detaching_in_background(const std::string& events, size_t count) {
    Process workload = start_workload();
    start_session_for(workload.pid(), {"--syscall lseek", events});
    const BpfPrograms programs = programs_held_by(daemon_pid().value());
    workload.ask("seek 3");
    ok_each({"stop", "destroy"});
    workload.ask("seek 3");
    workload.wait();
    ok("daemon stop");
    const size_t sleeps = sleeps_of_detachers();
    EXPECT_EQ(seeks(read_trace(path("trace"))), counting(3));
    if (backend() != "bpf") return;
    EXPECT_GE(programs.size(), count);
    // Whoever detaches a classic tracepoint sleeps through a grace period.
    EXPECT_GE(sleeps, count);
    EXPECT_TRUE(eventually_unloaded(programs));
  }
};

TEST_F(ManyEvents, DestroyLeavesTheDetachingToTheBackground) {
  expect_detaching_in_background("writeback_*", 15);
}

TEST_F(ManyEvents, FiveHundredAttachAndDetach) {
  if (in_guest()) GTEST_SKIP() << "listing every tracepoint is too slow under emulation";
  const nlohmann::json listing = nlohmann::json::parse(ok("list -k --json").out);
  std::vector<std::string> names;
  for (size_t i = 0; i < 500; ++i) names.push_back(listing.at("events").at(i).at("name"));
  expect_detaching_in_background(join(names, ","), names.size());
}

}  // namespace
}  // namespace tracer::test
