// tests/module/run-storm runs the first of these in a guest, and the second outside it.

#include <sys/sysinfo.h>

#include <array>
#include <fstream>

#include "tests/module/fixture.h"
#include "tests/module/storm/pattern.h"

namespace tracer::test {
namespace {

constexpr uint64_t million = 1'000'000;

using Storm = LoadedModuleTest;

TEST_F(Storm, IsRecorded) {
  ok_each({"create s -o trace", "enable-channel -k rings --subbuf-size=16k --num-subbuf=64"});
  enable("-c rings storm");
  ok("start");

  // More than the rings hold, so that some events are lost.
  {
    const Frozen consumer(consumer_pid());
    write_setting(storm_trigger, "40000");
  }
  for (int round = 0; total("events") < million; ++round) {
    ASSERT_LT(round, 50) << "too little is recorded";
    write_setting(storm_trigger, std::to_string(260'000 / get_nprocs()));
  }
  ok("stop");

  EXPECT_EQ(total("damaged_regions"), 0);
  EXPECT_EQ(total("skipped_events"), 0);
  run_ok(command({"cp", "-r", "trace", "/run/share"}));
  std::ofstream("/run/share/emitted")
      << read_file("/sys/module/tracer_storm/parameters/emitted").value();
}

using BySource = std::array<int64_t, STORM_SOURCES>;

struct StormCpu {
  void add(const Event& event) {
    const int64_t source = event.fields.number("source");
    const int64_t depth = event.fields.number("depth");
    const int64_t number = event.fields.number("number");
    const int64_t outer = event.fields.number("outer");
    if (static_cast<uint64_t>(event.fields.number("checksum")) !=
            storm_checksum(event.cpu, source, depth, number, outer) ||
        event.fields.text("text") != storm_text(number) || number >= emitted.at(source)) {
      ++torn;
      return;
    }
    if (number < next[source]) ++repeated;
    if (event.time < time) ++back_in_time;
    if (depth > 1) ++(outer < next[STORM_THREAD] ? after_reserving : before_reserving)[source];
    if (depth > 2) ++three_deep;
    next[source] = number + 1;
    time = event.time;
    ++recorded;
  }

  BySource emitted{};
  BySource next{};
  // Events from inside another's probe, by whether the thread's record already had its place.
  BySource before_reserving{};
  BySource after_reserving{};
  uint64_t time = 0;
  uint64_t recorded = 0;
  uint64_t torn = 0;
  uint64_t repeated = 0;
  uint64_t back_in_time = 0;
  uint64_t three_deep = 0;
};

TEST(StormTrace, IsWholeOrderedAndAccountedFor) {
  const char* folder = getenv("TRACER_TEST_STORM");
  if (folder == nullptr) GTEST_SKIP() << "tests/module/run-storm makes the trace for this test";
  std::vector<StormCpu> cpus;
  uint64_t emitted = 0;
  std::ifstream counts(fmt::format("{}/emitted", folder));
  for (BySource line; counts >> line[STORM_THREAD] >> line[STORM_TIMER] >> line[STORM_NMI];) {
    cpus.push_back({.emitted = line});
    for (const int64_t count : line) emitted += count;
  }

  const Loss loss = for_each_event(fmt::format("{}/trace", folder), [&](const Event& event) {
    if (event.name == "storm") cpus.at(event.cpu).add(event);
  });

  uint64_t recorded = 0;
  for (const StormCpu& cpu : cpus) {
    SCOPED_TRACE(fmt::format("CPU {}", &cpu - cpus.data()));
    EXPECT_EQ(cpu.torn, 0);
    EXPECT_EQ(cpu.repeated, 0);
    EXPECT_EQ(cpu.back_in_time, 0);
    for (const int source : {STORM_TIMER, STORM_NMI}) {
      EXPECT_GT(cpu.before_reserving[source], 0) << "source " << source;
      EXPECT_GT(cpu.after_reserving[source], 0) << "source " << source;
    }
    recorded += cpu.recorded;
    fmt::print("inside a probe: {} timer events and {} NMI events; {} three deep\n",
               cpu.before_reserving[STORM_TIMER] + cpu.after_reserving[STORM_TIMER],
               cpu.before_reserving[STORM_NMI] + cpu.after_reserving[STORM_NMI], cpu.three_deep);
  }
  fmt::print("{} emitted, {} recorded, {} lost\n", emitted, recorded, loss.discarded_events);
  EXPECT_GE(recorded, million);
  EXPECT_GT(loss.discarded_events, 0);
  EXPECT_EQ(recorded + loss.discarded_events, emitted);
  EXPECT_EQ(loss.discarded_packets, 0);
}

}  // namespace
}  // namespace tracer::test
