#include <fmt/core.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "lib/base/file.h"
#include "tests/kernel/fixture.h"

namespace tracer::test {
namespace {

using nlohmann::json;

class TinyRing : public KernelTest {
 protected:
  static constexpr int64_t calls = 4000;

  // The first half of the calls meet a consumer that is held up, so the ring must overflow.
  Trace overflow(std::string_view mode) {
    Process workload(
        command({"taskset", "-c", std::to_string(sched_getcpu()), program("kernel_workload")}));
    workload.read_line();
    create_session_for(workload.pid());
    ok(fmt::format("enable-channel -k tiny --subbuf-size=4k --num-subbuf=2 {}", mode));
    enable("-c tiny --syscall lseek");
    ok("start");
    {
      const Frozen consumer(
          json::parse(ok("daemon status --json").out)["consumerd_pid"].get<pid_t>());
      workload.ask(fmt::format("seek {}", calls / 2));
    }
    workload.ask(fmt::format("seek {}", calls / 2));
    return stop_and_read();
  }

  uint64_t total(const char* name) { return json::parse(ok("status --json").out)["totals"][name]; }
};

bool rises(const std::vector<int64_t>& numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
}

TEST_F(TinyRing, DiscardCountsEveryLostEvent) {
  const Trace trace = overflow("--discard");
  EXPECT_GT(trace.discarded_events, 0);
  EXPECT_EQ(trace.events.size() + trace.discarded_events, 2 * calls);
  EXPECT_EQ(total("lost_events"), trace.discarded_events);
  EXPECT_EQ(total("events"), trace.events.size());
  EXPECT_EQ(seeks(trace).at(0), 0);
  EXPECT_TRUE(rises(seeks(trace)));
}

TEST_F(TinyRing, OverwriteKeepsTheNewest) {
  const Trace trace = overflow("--overwrite");
  const std::vector<int64_t> kept = seeks(trace);
  ASSERT_THAT(kept, Not(IsEmpty()));
  EXPECT_LT(kept.size(), calls);
  EXPECT_EQ(kept.back(), calls - 1);
  EXPECT_TRUE(rises(kept));
  EXPECT_GT(total("lost_packets"), 0);
  EXPECT_EQ(total("lost_events"), 0);
}

class Nesting : public GuestTest {
 protected:
  // Makes calls on one CPU until the other has read the disk many times. Gives their number.
  int64_t call_beside_disk_reads(Process& workload, int cpu) {
    constexpr int64_t calls_in_a_burst = 1000;
    run_ok(command({"taskset", "-pc", std::to_string(cpu), std::to_string(workload.pid())}));
    const Process reader(command({"taskset", "-c", std::to_string(1 - cpu), "dd", "if=/dev/vda",
                                  "of=/dev/null", "iflag=direct", "bs=512"}));
    const auto reads = [] { return std::stoll(read_file("/sys/block/vda/stat").value()); };
    const int64_t before = reads();
    EXPECT_TRUE(eventually([&] { return reads() > before; }));
    int64_t calls = 0;
    for (const int64_t enough = reads() + 60; reads() < enough && reader.running();) {
      workload.ask(fmt::format("ticking {}", calls_in_a_burst));
      calls += calls_in_a_burst;
    }
    return calls;
  }
};

// An emulated CPU spends most of such a loop inside the probes, so interrupts land there.
TEST_F(Nesting, InterruptsInsideSystemCallsTearNothing) {
  // The disk has one queue, so a read now ends in a softirq on the CPU that took the interrupt.
  ASSERT_TRUE(std::ofstream("/sys/block/vda/queue/rq_affinity") << 0 << std::flush);
  Process workload = start_workload();
  ok("create s -o trace");
  enable("--syscall lseek");
  enable("irq_handler_*,irq_softirq_entry,irq_softirq_exit,timer_hrtimer_expire_entry");
  ok_each({"add-context -k -t tid", "start"});
  const int64_t calls = call_beside_disk_reads(workload, 0) + call_beside_disk_reads(workload, 1);
  const Trace trace = stop_and_read();

  std::vector<int64_t> entries;
  std::vector<int64_t> exits;
  std::map<std::string, int> inside_a_call;
  std::map<int, int64_t> open_softirq;  // by CPU
  for (const Event& event : trace.events) {
    if (event.name == "irq_softirq_entry") open_softirq[event.cpu] = event.fields.number("vec");
    if (event.name == "irq_softirq_exit" && open_softirq.contains(event.cpu)) {
      ASSERT_EQ(event.fields.number("vec"), open_softirq[event.cpu]);
    }
    if (event.name == "irq_handler_entry") {
      ASSERT_THAT(event.fields.text("name"), testing::MatchesRegex("[a-zA-Z0-9._-]+"));
    }
    if (event.contexts.number("tid") != workload.pid()) continue;
    if (event.name == "syscall_entry_lseek") {
      entries.push_back(event.fields.number("offset"));
    } else if (event.name == "syscall_exit_lseek") {
      exits.push_back(event.fields.number("ret"));
    } else if (entries.size() > exits.size()) {
      ++inside_a_call[event.name];
    }
  }
  EXPECT_EQ(entries, counting(calls));
  EXPECT_EQ(exits, counting(calls));
  EXPECT_GT(inside_a_call["timer_hrtimer_expire_entry"], 0);
  EXPECT_TRUE(inside_a_call["irq_softirq_entry"] > 0 || is_real_time_kernel());
  EXPECT_GT(inside_a_call["irq_handler_entry"], 0);
}

}  // namespace
}  // namespace tracer::test
