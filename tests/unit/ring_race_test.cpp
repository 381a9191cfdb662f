// Threads, migration and signals against a reader that runs beside them.

#include <algorithm>
#include <csignal>
#include <thread>

#include "tests/unit/ring_harness.h"

namespace tracer::test {
namespace {

using RaceHarness = RingHarness<SlowClock>;

constexpr uint64_t writer_count = 4;
constexpr uint64_t events_each = 60000;
constexpr std::string_view alphabet = "abcdefghijklmnopqrstuvwxyz0123456789";

const RaceHarness* harness_for_handler = nullptr;
std::atomic<uint64_t> next_handler_number;

// The text follows from the number, so a torn record shows.
std::string_view text_for(uint64_t number) { return alphabet.substr(number % alphabet.size()); }

void write_from_handler(int /*signal*/) {
  const uint64_t number = next_handler_number++;
  harness_for_handler->write(1, number, text_for(number));
}

class RingRace : public RingTest {
 protected:
  // Returns how many events were written. They are numbered from 0 without gaps.
  uint64_t storm(RaceHarness& harness) {
    harness_for_handler = &harness;
    next_handler_number = writer_count * events_each;
    const auto previous = signal(SIGUSR1, write_from_handler);
    std::atomic<uint64_t> running = writer_count;
    std::vector<std::thread> writers;
    for (uint64_t writer = 0; writer < writer_count; ++writer) {
      writers.emplace_back([&, writer] {
        for (uint64_t index = 0; index < events_each; ++index) {
          if (index % 3000 == 0) move_to(writer + index / 3000);
          const uint64_t number = writer * events_each + index;
          harness.write(test_ids[1 + 2 * (number % 3)], number, text_for(number));
        }
        --running;
      });
    }
    while (running != 0) {
      for (std::thread& writer : writers) pthread_kill(writer.native_handle(), SIGUSR1);
      harness.drain(ring::Reach::committed);
      sleep_ns(20 * microsecond);
    }
    for (std::thread& writer : writers) writer.join();
    (void)signal(SIGUSR1, previous);
    harness.drain();
    EXPECT_GT(next_handler_number, writer_count * events_each);
    return next_handler_number;
  }

  static void expect_sound(const RaceHarness& harness, uint64_t written, uint64_t began) {
    std::vector<bool> seen(written);
    for (const auto& [index, stream] : harness.streams) {
      EXPECT_TRUE(std::ranges::is_sorted(stream, {}, &Record::time));
      for (const Record& record : stream) {
        ASSERT_LT(record.number, written);
        ASSERT_FALSE(seen[record.number]) << record.number << " twice";
        seen[record.number] = true;
        ASSERT_EQ(record.text, text_for(record.number));
      }
      EXPECT_TRUE(stream.empty() ||
                  (stream.front().time >= began && stream.back().time <= trace_time()));
    }
    EXPECT_EQ(harness.damaged, 0);
  }
};

TEST_P(RingRace, NothingIsTornDoubledOrUncounted) {
  const uint64_t began = trace_time();
  RaceHarness harness(GetParam(), 16384, 8);
  const uint64_t written = storm(harness);
  expect_sound(harness, written, began);
  EXPECT_EQ(harness.records().size() + harness.lost, written);
}

TEST_P(RingRace, OverwritingNeverShowsATornRecord) {
  const uint64_t began = trace_time();
  RaceHarness harness(GetParam(), 4096, 2, true);
  expect_sound(harness, storm(harness), began);
  EXPECT_GT(harness.lost_packets, 0);
  EXPECT_FALSE(harness.records().empty());
}

INSTANTIATE_TEST_SUITE_P(Paths, RingRace, testing::Values(Path::rseq, Path::atomic), path_name);

}  // namespace
}  // namespace tracer::test
