// Rings for each process, rings in files, and recovery from them.

#include <fmt/core.h>

#include <fstream>

#include "tests/end_to_end/capture_fixture.h"

namespace tracer::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> files_matching(const std::string& folder, std::string_view pattern) {
  std::vector<std::string> found;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (glob_matches(pattern, entry.path().filename().native())) found.push_back(entry.path());
  }
  return found;
}

class RingFiles : public EachRingTest {
 protected:
  // The session daemon is stopped first, so that it starts no other consumer.
  void kill_daemons() {
    const Fd consumer = open_process(consumer_pid());
    const pid_t sessions_pid = daemon_pid().value();
    const Fd sessions = open_process(sessions_pid);
    freeze(sessions_pid);
    for (const Fd* daemon : {&consumer, &sessions}) {
      send_signal(*daemon, SIGKILL);
      ASSERT_TRUE(ends_within(*daemon, default_timeout_ns));
    }
  }
};
TRACER_TEST_EACH_RING(RingFiles);

TEST_P(RingFiles, GiveATraceAfterEveryProcessHasDied) {
  start_with("--snapshot --shm-path rings", "--subbuf-size 4k --num-subbuf 4");
  Process emitter = start_pinned_emitter();
  emitter.ask("info 5000");
  emitter.ask("text 30");
  kill_daemons();
  emitter.signal(SIGKILL);
  EXPECT_GT(json_of("recover rings -o found")["events"], 200);
  const Trace trace = read_trace(path("found"));
  EXPECT_TRUE(is_unbroken(trace.numbers()));
  EXPECT_EQ(trace.events.back().fields.text("text"), std::string(30, 'x'));
  EXPECT_TRUE(lists_process(trace, emitter.pid()));
  EXPECT_FALSE(daemon_pid());
  expect_refusal("recover rings -o found", 1, "already holds a trace");
  ok("recover rings -o again");
  EXPECT_EQ(read_trace(path("again")).numbers(), trace.numbers());
}

TEST_P(RingFiles, GiveAllOfAFullRingThatWasNotDrained) {
  start_with("--shm-path rings", "--subbuf-size 4k --num-subbuf 4 --switch-timer 1ms");
  Process emitter = start_pinned_emitter();
  for (int round = 1; round <= 10; ++round) {
    emitter.ask("info 200");
    ASSERT_TRUE(eventually([&] { return json_of("status")["totals"]["events"] == 200 * round; }));
  }
  freeze(consumer_pid());
  emitter.ask("info 3000");
  kill_daemons();
  const uint64_t dropped = json_of("recover rings -o found")["lost_events"];
  const std::vector<int64_t> numbers = read_trace(path("found")).numbers();
  ASSERT_TRUE(is_unbroken(numbers));
  EXPECT_LE(numbers.front(), 2000);
  EXPECT_EQ(numbers.back() + 1 + dropped, 5000);
}

TEST_P(RingFiles, OfAProcessAreItsOwnAndGoWithIt) {
  start_with("--shm-path rings", "--buffers-pid --subbuf-size 64k --num-subbuf 4");
  Process stays = start_emitter();
  stays.ask("info 3");
  for (int round = 0; round < 3; ++round) emit("warning 10");
  Process forks = start_program("filtered");
  forks.read_line();
  forks.ask("child 7");
  forks.wait();
  ASSERT_TRUE(eventually([&] { return files_matching(path("rings"), "*.ring").size() == 1; }));
  replace_consumer();
  stays.ask("info 2");
  EXPECT_EQ(json_of("stop")["totals"]["events"], 43);
  EXPECT_EQ(read_trace(path("trace")).events.size(), 43U);
  EXPECT_THAT(files_matching(path("trace"), fmt::format("c_p{}-*", stays.pid())), Not(IsEmpty()));
  ok("destroy");
  EXPECT_FALSE(exists("rings"));
}

TEST_P(RingFiles, OfAFloodingProcessCostAnotherNothingAndOutliveItForSnapshots) {
  start_with("--snapshot", "--buffers-pid --subbuf-size 4k --num-subbuf 4");
  emit("warning 10");
  emit("info 50000");
  EXPECT_EQ(read_trace(archive("snapshot record")).named("emitter:warning").size(), 10U);
}

using RingFileErrors = CaptureTest;

TEST_F(RingFileErrors, AreNamed) {
  expect_refusal("recover .", 1, "holds no rings");
  expect_refusal("recover nowhere", 1, "No such file");
  fs::create_directory(path("rings"));
  std::ofstream(path("rings/description")) << "tracer rings 2\n";
  expect_refusal("recover rings -o found", 1, "later version");
  expect_refusal("create s --shm-path /proc/rings", 1, "/proc/rings");
  ok("create s -o trace");
  expect_refusal("enable-channel -u c --blocking-timeout 1ms --overwrite", 2, "--discard");
  expect_refusal("enable-channel -k c --buffers-pid", 2, "go with -u");
  expect_refusal("daemon start --cpus 3-1", 2, "range of CPUs");
}

TEST_F(RingFileErrors, DoNotKeepTheFirstFormatFromBeingRead) {
  run_ok(command({"tar", "-xzf", TRACER_SOURCE_FOLDER "/tests/formats/rings-1.tar.gz"}));
  ok("recover rings -o found");
  const Trace trace = read_trace(path("found"));
  EXPECT_THAT(trace.numbers(), ElementsAre(0, 1, 2, 3, 0, 1));
  EXPECT_EQ(trace.events.at(3).fields.text("text"), "xxxxx");
}

using DaemonCpus = CaptureTest;

TEST_F(DaemonCpus, HoldForEveryThreadAndForAReplacedConsumer) {
  const int cpu = sched_getcpu();
  ok(fmt::format("daemon start --cpus {}", cpu));
  start_with("");
  replace_consumer();
  ok("status");
  for (const pid_t daemon : {*daemon_pid(), consumer_pid()}) {
    for (const auto& task : fs::directory_iterator(fmt::format("/proc/{}/task", daemon))) {
      cpu_set_t cpus;
      if (sched_getaffinity(std::stoi(task.path().filename()), sizeof cpus, &cpus) != 0) continue;
      EXPECT_TRUE(CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus));
    }
  }
}

}  // namespace
}  // namespace tracer::test
