#include <sys/epoll.h>
#include <sys/sysinfo.h>

#include <csignal>
#include <fstream>
#include <set>

#include "tests/module/device.h"
#include "tests/module/fixture.h"

namespace tracer::test {
namespace {

using Events = LoadedModuleTest;

TEST_F(Events, TheExampleModuleEmitsItsOwn) {
  EXPECT_THAT(ok("list -k").out, HasSubstr("example_greeting"));
  write_setting(greeting_trigger, "unheard");
  const Trace trace =
      record("-k example_greeting",
             {"sh", "-c", fmt::format("printf hello >{0}; printf again >{0}", greeting_trigger)});
  ASSERT_THAT(trace.names(), ElementsAre("example_greeting", "example_greeting"));
  EXPECT_THAT(trace.numbers(), ElementsAre(2, 3));
  EXPECT_EQ(trace.events[0].fields.text("text"), "hello");
  EXPECT_EQ(trace.events[1].fields.text("text"), "again");
}

TEST_F(Events, TheWakeUpPathDoesNotFeedItself) {
  constexpr int64_t bursts = 20;
  constexpr int64_t calls = 250;
  Process workload = start_workload();
  ok_each({"create s -o trace", "enable-channel -k tiny --subbuf-size=4k --num-subbuf=256"});
  enable("-c tiny --syscall lseek");
  enable("-c tiny x86_irq_vectors_irq_work_*,x86_irq_vectors_reschedule_*,ipi_*,sched_wak*");
  enable("-c tiny x86_irq_vectors_call_function_*");
  ok("start");
  // The doorbell rings once until the consumer answers, so each burst waits for the consumer.
  uint64_t drained = 0;
  for (int burst = 0; burst < bursts; ++burst) {
    workload.ask(fmt::format("seek {}", calls));
    const uint64_t before = drained;
    ASSERT_TRUE(eventually([&] { return (drained = total("events")) > before; }));
  }
  const uint64_t quiet_from = monotonic_ns();
  sleep_ns(second);
  const uint64_t quiet_until = monotonic_ns();
  const Trace trace = stop_and_read();

  EXPECT_EQ(trace.discarded_events, 0);
  EXPECT_THAT(seeks(trace), testing::IsSupersetOf({int64_t{0}, bursts * calls - 1}));
  EXPECT_THAT(trace.named("sched_waking"), Not(IsEmpty()));
  // Each burst fills a sub-buffer, but may come just before the answer to the last.
  const std::vector<Event> rings = trace.named("x86_irq_vectors_irq_work_entry");
  EXPECT_GE(rings.size(), bursts / 2);
  const auto is_late = [&](const Event& ring) {
    return ring.time > quiet_from && ring.time < quiet_until;
  };
  EXPECT_LT(std::ranges::count_if(rings, is_late), 50);
}

TEST_F(Events, ComeFromACpuThatWentAndReturned) {
  const std::set<std::string> each_route{"sched_wakeup_new", "sched_process_fork", "task_newtask",
                                         "example_greeting"};
  Process first(command({program("kernel_workload"), "seek", "2000000000"}));
  Process other(command({program("kernel_workload"), "sleep", "2000000000"}));
  ok_each({"create load -o load", "enable-channel -k small --overwrite --subbuf-size=64k"});
  enable("-c small --syscall lseek");
  enable("-c small sched_switch,timer_hrtimer_*,cpuhp_*,workqueue_execute_start");
  ok("start");

  // This session begins without the CPU.
  const std::string online = "/sys/devices/system/cpu/cpu1/online";
  write_setting(online, "0");
  ok("create s -o trace");
  enable(join({each_route.begin(), each_route.end()}, ","));
  ok("start");
  for (const char* state : {"1", "0", "1", "0", "1", "0", "1"}) write_setting(online, state);
  const uint64_t returned = monotonic_ns();
  first.signal(SIGKILL);
  other.signal(SIGKILL);
  ok("stop load");
  EXPECT_THAT(ok("status load --json").out, testing::ContainsRegex("\"events\": ?[1-9]"));

  // The module reopens perf events a moment after the CPU is back.
  std::set<std::string> seen;
  eventually([&] {
    run_ok(command(
        {"taskset", "-c", "1", "sh", "-c", fmt::format("(printf hi >{}); :", greeting_trigger)}));
    for (const Event& event : stop_and_read().events) {
      if (event.cpu == 1 && event.time > returned && each_route.contains(event.name))
        seen.insert(event.name);
    }
    ok("start");
    return seen == each_route;
  });
  EXPECT_EQ(seen, each_route);
}

TEST_F(Events, ProbesOutliveTheirCpusAbsence) {
  const std::string probed = program("probed");
  const std::string online = "/sys/devices/system/cpu/cpu1/online";
  ok("create s -o trace");
  enable("--probe=shmem_file_llseek");
  write_setting(online, "0");
  enable(fmt::format("--userspace-function={}:weigh", probed));
  ok("start");
  write_setting(online, "1");
  run_ok(command({"taskset", "-c", "1", probed, "calls", "5"}));
  run_ok(command({"taskset", "-c", "1", program("kernel_workload"), "seek", "5"}));

  const Trace trace = stop_and_read();
  EXPECT_EQ(numbers_of(trace, "weigh_entry", "arg1"), counting(5));
  EXPECT_THAT(trace.named("weigh_return"), testing::SizeIs(5));
  EXPECT_THAT(numbers_of(trace, "shmem_file_llseek", "arg2"), testing::IsSupersetOf(counting(5)));
}

// Every event here fills a sub-buffer: those of the wake-up itself, and the last ones of a CPU.
TEST_F(Events, TheDoorbellDoesNotRunAwayWhileACpuLeaves) {
  const RawChannel raw;
  const Recipe large{step(TRACER_BEGIN), step(TRACER_PUSH_TASK), step(TRACER_PUT_ARRAY, 3000)};
  for (const char* name : {"irq_work_entry", "sched_switch", "cpuhp_exit"})
    raw.start(attachment(large, name));
  const Fd waiter(epoll_create1(EPOLL_CLOEXEC));
  epoll_event wake_up{EPOLLIN | EPOLLET, {}};
  ASSERT_EQ(epoll_ctl(waiter.get(), EPOLL_CTL_ADD, raw.channel.get(), &wake_up), 0);
  const auto answer_and_wait = [&] {
    char nothing = 0;
    return read(raw.channel.get(), &nothing, 1) == 0 &&
           epoll_wait(waiter.get(), &wake_up, 1, default_timeout_ns / millisecond) == 1;
  };

  Process unplug(command({"sh", "-c", "echo 0 >/sys/devices/system/cpu/cpu1/online"}));
  while (unplug.running()) ASSERT_TRUE(answer_and_wait());
  for (int ring = 0; ring < 3; ++ring) EXPECT_TRUE(answer_and_wait());
  EXPECT_EQ(get_nprocs(), 1);
  write_setting("/sys/devices/system/cpu/cpu1/online", "1");
}

TEST_F(Events, AKernelStackBeginsOutsideTheModule) {
  const std::string text = read_file("/sys/module/tracer/sections/.text").value();
  const uint64_t module = std::stoull(text, nullptr, 16);
  const uint64_t size = statistic("/sys/module/tracer/coresize", "");
  const Trace trace = record("--syscall lseek -k sched_process_exec --context callstack-kernel",
                             {program("kernel_workload"), "seek", "1"});
  for (const char* name : {"syscall_entry_lseek", "sched_process_exec"}) {
    const std::string stack = trace.named(name).at(0).contexts["callstack_kernel"];
    EXPECT_GE(std::stoull(stack.substr(stack.find("0x")), nullptr, 16) - module, size) << stack;
  }
}

TEST_F(Events, EachChannelGetsAPathThatWasNotYetInMemory) {
  Process workload = start_workload();
  create_session_for(workload.pid());
  for (const char* channel : {"one", "two"}) {
    ok(fmt::format("enable-channel -k {}", channel));
    enable(fmt::format("-c {} --syscall access", channel));
  }
  ok("start");
  workload.ask("untouched 30");
  EXPECT_THAT(stop_and_read().named("syscall_path"), testing::SizeIs(2));
}

using NestingBound = ModuleTest;

TEST_F(NestingBound, WhatExceedsItIsCounted) {
  EXPECT_EQ(load("tracer", "max_nesting=0"), EINVAL);
  EXPECT_EQ(load("tracer", "max_nesting=6"), EINVAL);
  ASSERT_EQ(load("tracer", "max_nesting=1"), 0);
  ASSERT_EQ(load("tracer_storm"), 0);
  // The rings hold it all, so nothing is lost in any other way.
  ok_each({"create s -o trace", "enable-channel -k rings --subbuf-size=1M --num-subbuf=4"});
  enable("-c rings storm");
  for (int round = 0; round < 30 && total("skipped_events") == 0; ++round) {
    ok("start");
    write_setting(storm_trigger, "1000");
    ok("stop");
  }

  uint64_t emitted = 0;
  std::ifstream counts("/sys/module/tracer_storm/parameters/emitted");
  for (uint64_t count = 0; counts >> count;) emitted += count;
  const Trace trace = read_trace(path("trace"));
  EXPECT_GT(trace.discarded_events, 0);
  EXPECT_EQ(trace.discarded_events, total("skipped_events"));
  EXPECT_EQ(trace.named("storm").size() + trace.discarded_events, emitted);
}

using NarrowClock = ModuleTest;

TEST_F(NarrowClock, FollowsTheMonotonicClockOverManyWraps) {
  constexpr uint64_t wrap_ns = uint64_t{1} << 28;
  constexpr int no_file = 1000;
  ASSERT_EQ(load("tracer", "counter_bits=28"), 0);
  start_session_for(getpid(), {"--syscall lseek"});
  std::vector<std::pair<uint64_t, uint64_t>> bounds;
  for (const uint64_t end = monotonic_ns() + 100 * wrap_ns; monotonic_ns() < end;) {
    const uint64_t before = monotonic_ns();
    lseek(no_file, 0, SEEK_SET);
    bounds.emplace_back(before, monotonic_ns());
    // Now and then whole wraps pass without an event.
    sleep_ns(bounds.size() % 100 == 0 ? 3 * wrap_ns : wrap_ns / 7);
  }

  std::vector<Event> calls = stop_and_read().named("syscall_entry_lseek");
  std::erase_if(calls, [&](const Event& call) { return call.fields.number("fd") != no_file; });
  ASSERT_EQ(calls.size(), bounds.size());
  for (size_t index = 0; index < calls.size(); ++index) {
    ASSERT_GE(calls[index].time, bounds[index].first) << "call " << index;
    ASSERT_LE(calls[index].time, bounds[index].second) << "call " << index;
  }
}

TEST_F(NarrowClock, RefusesOtherWidths) {
  EXPECT_EQ(load("tracer", "counter_bits=27"), EINVAL);
  EXPECT_EQ(load("tracer", "counter_bits=33"), EINVAL);
}

}  // namespace
}  // namespace tracer::test
