// Channels for programs that would rather wait than lose, and for those that must never wait.

#include <climits>

#include "tests/end_to_end/host_fixture.h"

namespace tracer::test {
namespace {

class Timing : public EachRingHostTest {
 protected:
  void start_channel(const std::string& options) {
    ok_each(
        {"create s -o trace", "enable-channel -u c " + options, "enable -u -c c --all", "start"});
  }

  static int64_t number_after(const std::string& text, std::string_view label) {
    return std::stoll(text.substr(text.find(label) + label.size()));
  }

  pid_t consumer() {
    return static_cast<pid_t>(number_after(ok("daemon status --json").out, "\"consumerd_pid\":"));
  }

  // It writes to one ring.
  Process start_pinned(std::string_view name, const Arguments& arguments = {}) {
    Arguments line{"taskset", "-c", std::to_string(sched_getcpu()), program(name)};
    line.insert(line.end(), arguments.begin(), arguments.end());
    return Process(command(line));
  }

  Process start_pinned_emitter() {
    Process emitter = start_pinned("emitter");
    emitter.read_line();
    return emitter;
  }

  // Returns once the emitter is waiting for room.
  static void block(Process& emitter, size_t events) {
    const std::string status = "/proc/" + std::to_string(emitter.pid()) + "/status";
    const auto sleeps = [&] {
      return number_after(read_file(status).value(), "\nvoluntary_ctxt_switches:");
    };
    const int64_t before = sleeps();
    emitter.write_line("info " + std::to_string(events));
    EXPECT_TRUE(eventually([&] { return sleeps() > before + 30; }));
  }

  // A fifth more than fits in 4 x 64 KiB.
  static size_t overfill() { return 256 * 1024 * 6 / 5 / (GetParam() == "atomic" ? 48 : 12); }
};

class Blocking : public Timing {};
TRACER_TEST_HOST_ON_EACH_RING(Blocking);

TEST_P(Blocking, LosesNothingWhileTheConsumerIsFrozen) {
  start_channel("--subbuf-size 64k --num-subbuf 4 --blocking-timeout inf");
  Process emitter = start_pinned_emitter();
  std::optional<Frozen> frozen(std::in_place, consumer());
  block(emitter, overfill());
  frozen.reset();
  EXPECT_EQ(emitter.read_line(), "done");
  const Trace trace = stop_and_read();
  EXPECT_EQ(trace.discarded_events, 0);
  EXPECT_EQ(trace.numbers(), count_up(0, overfill()));
}

TEST_P(Blocking, TimesOutAndCountsTheLoss) {
  start_channel("--subbuf-size 4k --num-subbuf 2 --blocking-timeout 1ms");
  Process emitter = start_pinned_emitter();
  std::optional<Frozen> frozen(std::in_place, consumer());
  const uint64_t started = monotonic_ns();
  emitter.ask("info 800");
  const uint64_t elapsed = monotonic_ns() - started;
  frozen.reset();
  const Trace trace = stop_and_read();
  EXPECT_GT(trace.discarded_events, 0);
  EXPECT_EQ(trace.events.size() + trace.discarded_events, 800);
  EXPECT_GE(elapsed, trace.discarded_events * millisecond);
}

TEST_P(Blocking, EndsWhenTheSessionStops) {
  start_channel("--subbuf-size 64k --num-subbuf 4 --blocking-timeout inf --read-timer 1h");
  Process emitter = start_pinned_emitter();
  block(emitter, 4 * overfill());
  const Trace trace = stop_and_read();
  EXPECT_EQ(emitter.read_line(), "done");
  EXPECT_EQ(trace.discarded_events, 1);
}

TEST_P(Blocking, EndsWhenTheDaemonIsGone) {
  start_channel("--subbuf-size 64k --num-subbuf 4 --blocking-timeout inf");
  const Fd consumer_process = open_process(consumer());
  const Fd daemon = open_process(daemon_pid().value());
  Process emitter = start_pinned_emitter();
  {
    const Frozen frozen(consumer());
    block(emitter, overfill());
    send_signal(daemon, SIGKILL);
    EXPECT_EQ(emitter.read_line(), "done");
  }
  EXPECT_TRUE(ends_within(consumer_process, default_timeout_ns));
}

TEST_P(Blocking, KeepsErrnoAndIsNoCancellationPoint) {
  start_channel("--subbuf-size 4k --num-subbuf 2 --blocking-timeout 300us --read-timer 1h");
  Process host = start_pinned("host_signals", {"blocked"});
  expect_clean_end(host);
  const Trace trace = stop_and_read();
  EXPECT_GT(trace.discarded_events, 0);
  EXPECT_EQ(trace.events.size() + trace.discarded_events, 2000);
}

class RealTime : public Timing {
 protected:
  // The kernel may move a page at any time, so a run gets further tries.
  int fewest_faults(const std::string& scenario) {
    int fewest = INT_MAX;
    for (int round = 0; round < 3 && fewest != 0; ++round, ++runs_) {
      fewest = std::min(fewest, std::stoi(run_program("host_real_time", {scenario}).out));
    }
    return fewest;
  }

  void SetUp() override {
    if (is_sanitized_build) GTEST_SKIP() << "the sanitizer's own memory takes page faults";
    Timing::SetUp();
  }

  size_t runs_ = 0;
};
TRACER_TEST_HOST_ON_EACH_RING(RealTime);

TEST_P(RealTime, APrefaultedLoopMakesNoSystemCallAndTakesNoPageFault) {
  start_channel("--subbuf-size 16k --num-subbuf 256 --read-timer 1ms --prefault");
  EXPECT_EQ(fewest_faults("loop"), 0);
  EXPECT_EQ(fewest_faults("child"), 0);
  ok("stop");
  uint64_t recorded = 0;
  const Loss loss = for_each_event(path("trace"), [&](const Event& /*event*/) { ++recorded; });
  EXPECT_EQ(recorded + loss.discarded_events, runs_ * 42000);
}

TEST_P(RealTime, WithoutPrefaultingItTakesPageFaults) {
  start_channel("--subbuf-size 16k --num-subbuf 256 --read-timer 1ms");
  EXPECT_GT(fewest_faults("loop"), 0);
}

}  // namespace
}  // namespace tracer::test
