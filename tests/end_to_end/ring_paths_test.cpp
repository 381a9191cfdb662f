// The real library and daemons under stress, on each of the two ring paths.

#include <fmt/core.h>

#include <filesystem>
#include <numeric>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "tests/support/fixture.h"

namespace tracer::test {
namespace {

class RingPath : public TracerTest, public testing::WithParamInterface<bool> {
 protected:
  void start(Arguments channel_options) {
    if (!GetParam()) set_variable("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
    tracer_ok({"create", "-o", path("trace")});
    channel_options.insert(channel_options.begin(), {"enable-channel", "-u", "c"});
    tracer_ok(channel_options);
    tracer_ok({"enable", "-u", "-c", "c", "--all"});
    tracer_ok({"start"});
  }

  [[nodiscard]] uint64_t stream_bytes(std::string_view pattern = "c_*") const {
    uint64_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(path("trace/ust"))) {
      if (glob_matches(pattern, file.path().filename().native())) bytes += file.file_size();
    }
    return bytes;
  }

  struct Storm {
    uint64_t emitted = 0;
    uint64_t recorded = 0;
    Loss loss;
  };

  Storm run_storm() {
    Storm storm;
    storm.emitted = std::stoull(run_program("storm", {"4", "30000"}).out);
    const uint64_t ended = monotonic_ns();
    tracer_ok({"stop"});
    std::vector<bool> seen(storm.emitted);
    uint64_t wrong = 0;
    storm.loss = for_each_event(path("trace"), [&](const Event& event) {
      const uint64_t number = event.fields.number("number");
      const bool whole =
          number % 2 == 0 ? event.name == "storm:plain"
                          : event.fields.text("text") == &"abcdefghijklmnopqrstuvwxyz"[number % 26];
      const bool timely =
          event.time + clock_tolerance >= static_cast<uint64_t>(event.fields.number("before")) &&
          event.time <= ended;
      wrong += !whole || !timely || seen.at(number) ? 1 : 0;
      seen.at(number) = true;
      ++storm.recorded;
    });
    EXPECT_EQ(wrong, 0);
    return storm;
  }

  static constexpr uint64_t clock_tolerance = 200;
};

TEST_P(RingPath, ThreadsMigrationAndSignalsLoseNothingInALargeRing) {
  start({"--subbuf-size", "4M"});
  const Storm storm = run_storm();
  EXPECT_EQ(storm.recorded, storm.emitted);
  EXPECT_EQ(storm.loss.discarded_events, 0);
  EXPECT_EQ(stream_bytes("c_*_atomic_*") > stream_bytes() / 2, !GetParam());
}

TEST_P(RingPath, RecordedPlusLostIsEmitted) {
  start({"--subbuf-size", "4k", "--num-subbuf", "2", "--read-timer", "5ms"});
  const Storm storm = run_storm();
  EXPECT_GT(storm.loss.discarded_events, 0);
  EXPECT_EQ(storm.recorded + storm.loss.discarded_events, storm.emitted);
}

TEST_P(RingPath, OverwriteCountsLostPackets) {
  start({"--overwrite", "--subbuf-size", "4k", "--num-subbuf", "4", "--read-timer", "5ms"});
  const Storm storm = run_storm();
  EXPECT_GT(storm.recorded, 0);
  EXPECT_GT(storm.loss.discarded_packets, 0);
}

TEST_P(RingPath, LossStaysExactAcrossStopAndStart) {
  start({"--subbuf-size", "4k", "--num-subbuf", "2", "--read-timer", "1h"});
  for (int round = 0; round < 3; ++round) {
    run_program("emitter", {"info", "5000"});
    tracer_ok({"stop"});
    run_program("emitter", {"info", "777"});
    const Trace trace = read_trace(path("trace"));
    EXPECT_EQ(trace.events.size() + trace.discarded_events, 5000 * (round + 1));
    tracer_ok({"start"});
  }
}

TEST_P(RingPath, EveryTimeLiesBetweenTwoReadsOfTheClock) {
  start({});
  run_program("ticker", {"3000", "2500"});
  tracer_ok({"stop"});
  const std::vector<Event> events = read_trace(path("trace")).events;
  ASSERT_EQ(events.size(), 3000);
  for (size_t index = 0; index + 1 < events.size(); ++index) {
    ASSERT_GE(events[index].time + clock_tolerance, events[index].fields.number("before"));
    ASSERT_LE(events[index].time - clock_tolerance,
              events[index + 1].fields.number("after_previous"));
  }
}

TEST_P(RingPath, AFullSubbufferWakesTheConsumer) {
  start({"--subbuf-size", "4k", "--num-subbuf", "64"});
  Process emitter = start_emitter();
  emitter.ask("info 2000");
  EXPECT_TRUE(eventually([&] { return stream_bytes() > 0; }));
  // The sum is ten times the ring, and the safety time-out is too long to drain that.
  for (int round = 0; round < 100; ++round) {
    const uint64_t before = stream_bytes();
    emitter.ask("info 2000");
    ASSERT_TRUE(eventually([&] { return stream_bytes() > before; }, 3 * second)) << round;
  }
}

TEST_P(RingPath, TheSwitchTimerWritesAPartSubbuffer) {
  start({"--switch-timer", "20ms"});
  run_program("emitter", {"info", "1"});
  ASSERT_TRUE(eventually([&] { return stream_bytes() > 0; }));
  tracer_ok({"stop"});
  EXPECT_EQ(read_trace(path("trace")).events.size(), 1);
}

TEST_P(RingPath, WithAReadTimerTheWriterMakesNoSystemCall) {
  start({"--subbuf-size", "4k", "--num-subbuf", "256", "--read-timer", "1ms"});
  run_program("sealed_writer");
  tracer_ok({"stop"});
  const Trace trace = read_trace(path("trace"));
  EXPECT_EQ(trace.events.size() + trace.discarded_events, 20001);
}

TEST_P(RingPath, StringsAndSequencesMayEndAtAPageThatCannotBeRead) {
  start({});
  run_program("page_ends");
  tracer_ok({"stop"});
  const std::vector<Event> events = read_trace(path("trace")).events;
  EXPECT_EQ(events.size(), 71 * (3 * 51 - 1));
  for (const Event& event : events) {
    std::string text(event.fields.number("length"), ' ');
    std::iota(text.begin(), text.end(), '0');
    ASSERT_EQ(event.fields.number("after"), 7);
    if (event.name == "page:sequence") {
      std::string listed;
      for (const char byte : text)
        listed += fmt::format("{}[{}]={}", byte == '0' ? "" : ",", byte - '0', int{byte});
      std::string found = event.fields["bytes"];
      std::erase(found, ' ');
      ASSERT_EQ(found, '[' + listed + ']');
    } else {
      ASSERT_EQ(event.fields.text("text"), text);
    }
  }
}

TEST_P(RingPath, TheIndexDescribesEveryPacket) {
  start({"--subbuf-size", "4k", "--num-subbuf", "256"});
  run_program("emitter", {"info", "10000"});
  tracer_ok({"stop"});
  uint64_t packets = 0;
  for (const auto& file : std::filesystem::directory_iterator(path("trace/ust/index"))) {
    const std::string index = read_file(file.path()).value();
    const std::string stream = read_file(path("trace/ust/" + file.path().stem().native())).value();
    ASSERT_EQ(index.substr(0, 4), "\xc1\xf1\xdc\xc1");
    uint64_t offset = 0;
    for (size_t entry = 16; entry < index.size(); entry += 72, ++packets) {
      ASSERT_EQ(be64toh(load_unaligned<uint64_t>(&index[entry])), offset);
      ASSERT_EQ(load_unaligned<uint32_t>(&stream[offset]), 0xc1fc1fc1);
      ASSERT_EQ(be64toh(load_unaligned<uint64_t>(&index[entry + 24])),
                load_unaligned<uint64_t>(&stream[offset + 32]));
      offset += be64toh(load_unaligned<uint64_t>(&index[entry + 8])) / 8;
    }
    EXPECT_EQ(offset, stream.size());
  }
  EXPECT_GE(packets, 2);
}

INSTANTIATE_TEST_SUITE_P(Paths, RingPath, testing::Bool(),
                         [](const auto& path) { return path.param ? "rseq" : "atomic"; });

}  // namespace
}  // namespace tracer::test
