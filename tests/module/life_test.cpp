#include <csignal>

#include "tests/module/device.h"
#include "tests/module/fixture.h"

namespace tracer::test {
namespace {

using Life = ModuleTest;

TEST_F(Life, UnloadingIsRefusedWhileInUse) {
  ASSERT_EQ(load("tracer"), 0);
  ok("create s -o trace");
  enable("sched_switch,task_newtask");
  enable("--syscall lseek");
  ok("start");
  EXPECT_EQ(unload("tracer"), EWOULDBLOCK);

  ASSERT_EQ(load("tracer_example"), 0);
  enable("example_greeting");
  EXPECT_EQ(unload("tracer_example"), EWOULDBLOCK);

  ok("destroy");
  EXPECT_TRUE(eventually([] { return unload("tracer_example") == 0; }));
  EXPECT_TRUE(eventually([] { return unload("tracer") == 0; }));
  EXPECT_TRUE(daemon_pid());
  EXPECT_FALSE(std::filesystem::exists("/dev/tracer"));
}

TEST_F(Life, AMappingAloneHoldsTheModule) {
  ASSERT_EQ(load("tracer"), 0);
  {
    RawChannel raw;
    raw.start_syscalls();
    raw.session.reset();
    raw.channel.reset();
    const uint64_t before = raw.bytes_reserved();
    EXPECT_EQ(unload("tracer"), EWOULDBLOCK);
    EXPECT_GT(raw.bytes_reserved(), before);
  }
  EXPECT_EQ(unload("tracer"), 0);
}

// Each unloading follows the last close at once, while another process is still in the probes.
TEST_F(Life, AHundredLoadsLeaveNothingBehind) {
  const auto kibibytes_in_use = [] { return statistic("/proc/meminfo", "VmallocUsed:"); };
  const Recipe recipe{step(TRACER_BEGIN)};
  const Process busy(command({program("kernel_workload"), "sleep", "2000000000"}));
  const int64_t before = kibibytes_in_use();
  for (int cycle = 0; cycle < 100; ++cycle) {
    ASSERT_EQ(load("tracer"), 0) << "cycle " << cycle;
    {
      const RawChannel raw;
      raw.start(attachment(recipe));
      if (cycle % 10 == 0) raw.start_syscalls();
      ASSERT_TRUE(eventually([&] { return raw.bytes_reserved() != 0; }));
    }
    ASSERT_EQ(unload("tracer"), 0) << "cycle " << cycle;
  }
  // A hundred of the smallest thing that could leak, a channel's rings, are nine times this.
  EXPECT_TRUE(eventually([&] { return kibibytes_in_use() < before + 1024; }))
      << kibibytes_in_use() - before << " KiB more are in use";
}

TEST_F(Life, AKilledConsumerIsReplacedAndAKilledDaemonReleasesEverything) {
  ASSERT_EQ(load("tracer"), 0);
  ASSERT_EQ(load("tracer_storm"), 0);
  ok_each({"create s -o trace", "enable-channel -k small --subbuf-size=16k"});
  enable("-c small storm,sched_switch,task_newtask");
  ok("start");
  const Fd daemon = open_process(daemon_pid().value());
  const Fd consumer = open_process(consumer_pid());
  Process storm(
      command({"sh", "-c", fmt::format("while echo 5000 >{}; do :; done", storm_trigger)}));
  ASSERT_TRUE(eventually([&] { return total("events") > 20'000; }));

  send_signal(consumer, SIGKILL);
  ASSERT_TRUE(ends_within(consumer, default_timeout_ns));
  const uint64_t before = total("events");
  EXPECT_GT(before, 20'000U);
  EXPECT_TRUE(eventually([&] { return total("events") > before + 10'000; }));
  EXPECT_EQ(total("damaged_regions"), 0U);
  send_signal(daemon, SIGKILL);
  EXPECT_TRUE(storm.running());
  storm.signal(SIGKILL);
  storm.wait();
  EXPECT_TRUE(eventually([] { return unload("tracer_storm") == 0; }));
  EXPECT_TRUE(eventually([] { return unload("tracer") == 0; }));
}

}  // namespace
}  // namespace tracer::test
