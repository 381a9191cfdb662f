#include <fmt/format.h>

#include "tests/end_to_end/trigger_fixture.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

class KernelTriggers : public WithTriggers<KernelTest> {
 protected:
  void add(std::string_view rest) {
    ok(fmt::format("add-trigger --condition=event-rule-matches --backend={} {}", backend(), rest));
  }
};

TEST_F(KernelTriggers, AProbeNotifiesWithItsArguments) {
  // A copy, so that the probe meets no other test's process.
  std::filesystem::copy_file(program("probed"), path("probed"));
  add("--type=kernel:uprobe --location=./probed:weigh --event-name=weighed --string-args=2 "
      "--capture=arg2 --capture=arg3 --capture=$ctx.procname "
      "--action=notify --rate-policy=every:10");
  Process listener = listen();
  run_ok(command({path("probed"), "calls", "25"}));
  const Json heard = hear(listener);
  EXPECT_EQ(heard["event"], "weighed");
  EXPECT_EQ(heard["match"], 10);
  EXPECT_EQ(heard["fields"], Json::parse(R"({"arg2":"pear","arg3":3,"$ctx.procname":"probed"})"));
  EXPECT_EQ(trigger()["matches"], 25);
  ok("remove-trigger trigger0");
}

TEST_F(KernelTriggers, AFilteredSystemCallStopsASession) {
  Process workload = start_workload();
  start_session_for(workload.pid(), {"--syscall lseek"});
  add(
      fmt::format("--type=syscall:entry --name=lseek --filter=$ctx.pid=={}&&offset==7 "
                  "--capture=offset --action=stop-session trace --action=notify",
                  workload.pid()));
  Process listener = listen();
  workload.ask("seek 8");
  const Json heard = hear(listener);
  EXPECT_EQ(heard["event"], "syscall_entry_lseek");
  EXPECT_EQ(heard["fields"]["offset"], 7);
  workload.ask("seek 8");
  EXPECT_EQ(trigger()["matches"], 1);
  EXPECT_EQ(seeks(stop_and_read()), counting(8));
}

}  // namespace
}  // namespace tracer::test
