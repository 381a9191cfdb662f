#include "tests/end_to_end/unchanged_fixture.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using KernelFailures = WithFailures<KernelTest>;

TEST_F(KernelFailures, AStartThatFailsOpensNothing) {
  Process workload = start_workload();
  std::filesystem::copy(program("emitter"), path("probed"));
  create_session_for(workload.pid());
  ok("enable -u emitter:*");
  enable("--syscall lseek");
  enable("-c probes --userspace-probe " + path("probed") + ":main entered");
  std::filesystem::rename(path("probed"), path("away"));
  expect_no_change("start", "cannot record");

  std::filesystem::rename(path("away"), path("probed"));
  ok_each({"add-context -k -t tid", "add-context -u -t vpid", "start"});
  workload.ask("seek 2");
  const Trace trace = stop_and_read();
  EXPECT_THAT(seeks(trace), ElementsAre(0, 1));
  EXPECT_TRUE(trace.named("syscall_entry_lseek").at(0).contexts.has("tid"));
}

TEST_F(KernelFailures, ASecondStartThatFailsLeavesItsNewChannelOutOfTheTrace) {
  Process workload = start_workload();
  std::filesystem::copy(program("emitter"), path("probed"));
  start_session_for(workload.pid(), {"--syscall access"});
  ok("stop");
  enable("-c later --syscall lseek");
  enable("-c probes --userspace-probe " + path("probed") + ":main entered");
  std::filesystem::remove(path("probed"));
  expect_no_change("start", "cannot record");

  ok_each({"disable-event -k -c probes entered", "add-context -k -c later -t tid", "start"});
  workload.ask("seek 2");
  const Trace trace = stop_and_read();
  EXPECT_THAT(seeks(trace), ElementsAre(0, 1));
  EXPECT_TRUE(trace.named("syscall_entry_lseek").at(0).contexts.has("tid"));
}

TEST_F(KernelFailures, ARuleThatFailsChoosesNoBackEnd) {
  ok("create s -o trace");
  expect_no_change("enable -k --backend " + backend() + " --userspace-probe /missing:main",
                   "/missing");
}

TEST_F(KernelFailures, ASessionStartsAndStopsWithoutItsConsumer) {
  Process workload = start_workload();
  ok("daemon start");
  {
    const Frozen frozen(
        nlohmann::json::parse(ok("daemon status --json").out)["consumerd_pid"].get<pid_t>());
    start_session_for(workload.pid(), {"--syscall lseek"});
    workload.ask("seek 2");
    ok("stop");
    workload.ask("seek 2");
  }
  EXPECT_THAT(seeks(stop_and_read()), ElementsAre(0, 1));
}

}  // namespace

}  // namespace tracer::test
