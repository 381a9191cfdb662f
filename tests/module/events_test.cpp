#include <sched.h>

#include <csignal>
#include <set>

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
  constexpr int64_t calls = 3000;
  Process workload = start_workload();
  ok_each({"create s -o trace", "enable-channel -k tiny --subbuf-size=4k --num-subbuf=256"});
  enable("-c tiny --syscall lseek");
  enable("-c tiny x86_irq_vectors_irq_work_*,x86_irq_vectors_reschedule_*,ipi_*,sched_wak*");
  enable("-c tiny x86_irq_vectors_call_function_*");
  ok("start");
  workload.ask(fmt::format("seek {}", calls));
  const uint64_t quiet_from = monotonic_ns();
  sleep_ns(second);
  const uint64_t quiet_until = monotonic_ns();
  const Trace trace = stop_and_read();

  EXPECT_EQ(trace.discarded_events, 0);
  EXPECT_THAT(seeks(trace), testing::IsSupersetOf({int64_t{0}, calls - 1}));
  EXPECT_THAT(trace.named("sched_waking"), Not(IsEmpty()));
  // The calls fill about 25 sub-buffers, each of which rings once.
  const std::vector<Event> rings = trace.named("x86_irq_vectors_irq_work_entry");
  EXPECT_GE(rings.size(), 10);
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

std::set<std::string> distinct_on_first_cpu(const Trace& trace, const std::string& name) {
  std::set<std::string> descriptions;
  for (const Event& event : trace.named(name)) {
    if (event.cpu == 0) descriptions.insert(testing::PrintToString(event.fields.all));
  }
  return descriptions;
}

// All happens on one CPU, so that no other changes a task between the two probes.
TEST_F(Events, DirectProbesAgreeWithEbpf) {
  const std::vector<std::string> direct{
      "sched_switch",      "sched_waking",     "sched_wakeup",      "sched_wakeup_new",
      "irq_softirq_entry", "irq_softirq_exit", "irq_softirq_raise", "irq_handler_exit"};
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  run_ok(command({"taskset", "-pc", "0", std::to_string(getpid())}));
  for (const char* name : {"bpf", "kmod"}) {
    ok(fmt::format("create {0} -o {0}", name));
    ok(fmt::format("enable -k --backend {} {}", name, join(direct, ",")));
    ok("start");
  }
  run_ok(command({"sh", "-c",
                  "nice -n 7 sleep 0.02; chrt --fifo 3 sleep 0.02; "
                  "dd if=/dev/vda of=/dev/null iflag=direct count=20"}));
  ok_each({"stop kmod", "stop bpf"});
  sched_setaffinity(0, sizeof before, &before);

  const Trace ours = read_trace(path("kmod"));
  const Trace longer = read_trace(path("bpf"));
  for (const std::string& name : direct) {
    const std::set<std::string> found = distinct_on_first_cpu(ours, name);
    std::vector<std::string> unmatched;
    std::ranges::set_difference(found, distinct_on_first_cpu(longer, name),
                                std::back_inserter(unmatched));
    EXPECT_THAT(found, Not(IsEmpty())) << name;
    EXPECT_THAT(unmatched, IsEmpty()) << name;
  }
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
