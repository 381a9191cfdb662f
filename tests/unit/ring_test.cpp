// One writer and a steered clock, against a model of what must come out.

#include <random>

#include "tests/unit/ring_harness.h"

namespace tracer::test {
namespace {

using Harness = RingHarness<SteeredClock>;

class Ring : public RingTest {
 protected:
  void SetUp() override {
    RingTest::SetUp();
    if (IsSkipped()) return;
    move_to(0);
    SteeredClock::time = 1000 * second;
  }

  // Steps that fall on and around the compact header's range.
  static Record random_record(std::mt19937_64& random, uint64_t number, size_t max_text) {
    constexpr uint64_t wrap = ring::compact_time_range;
    constexpr std::array<uint64_t, 9> steps{0,    1,        20,       wrap / 2,  wrap - 1,
                                            wrap, wrap + 1, 2 * wrap, 5 * second};
    SteeredClock::time += random() % 4 == 0 ? steps[random() % steps.size()] : random() % 5000;
    Record record{test_ids[random() % test_ids.size()], SteeredClock::time, number, {}};
    if (record.id % 2 == 1) {
      record.text.assign(random() % (random() % 16 == 0 ? max_text : 40),
                         static_cast<char>('a' + number % 26));
    }
    return record;
  }

  // Each record that came out is the one that went in, and they are in order.
  static void expect_subsequence(const std::vector<Record>& read,
                                 const std::vector<Record>& written) {
    for (size_t index = 0; index < read.size(); ++index) {
      ASSERT_TRUE(read[index] == written.at(read[index].number)) << "record " << index;
      ASSERT_TRUE(index == 0 || read[index - 1].number < read[index].number);
    }
  }

  // Writes and drains at random.
  static std::vector<Record> exercise(Harness& harness, std::mt19937_64& random) {
    std::vector<Record> written;
    const uint64_t drain_every = 1 + random() % 600;
    while (written.size() < 4000) {
      const Record& record = written.emplace_back(random_record(random, written.size(), 3000));
      harness.write(record.id, record.number, record.text);
      if (random() % drain_every == 0) {
        harness.drain(random() % 2 == 0 ? ring::Reach::committed : ring::Reach::full_subbuffers);
      }
    }
    harness.drain();
    return written;
  }
};

TEST_P(Ring, DiscardModeKeepsOrCountsEveryEvent) {
  uint64_t seeds_with_loss = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Harness harness(GetParam(), 4096U << (random() % 3), 2U << (random() % 3));
    const std::vector<Record> written = exercise(harness, random);
    expect_subsequence(harness.records(), written);
    EXPECT_EQ(harness.records().size() + harness.lost, written.size());
    EXPECT_EQ(harness.damaged + harness.lost_packets, 0);
    seeds_with_loss += harness.lost != 0 ? 1 : 0;
  }
  EXPECT_GT(seeds_with_loss, 5);
}

TEST_P(Ring, OverwriteModeKeepsTheNewestAndCountsPackets) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Harness harness(GetParam(), 4096, 2U << (random() % 3), true);
    const std::vector<Record> written = exercise(harness, random);
    const std::vector<Record> read = harness.records();
    expect_subsequence(read, written);
    EXPECT_TRUE(read.back() == written.back());
    EXPECT_EQ(read.size() < written.size(), harness.lost_packets > 0);
    EXPECT_EQ(harness.lost + harness.damaged, 0);
  }
}

TEST_P(Ring, LargeEventsSpanTheReadersWindow) {
  std::mt19937_64 random(GetParam() == Path::rseq ? 1 : 2);
  Harness harness(GetParam(), 1U << 20U, 16);
  std::vector<Record> written;
  while (written.size() < 1500) {
    const Record& record = written.emplace_back(random_record(random, written.size(), 250000));
    harness.write(record.id, record.number, record.text);
  }
  harness.drain();
  // A long copy that is preempted again and again goes to the atomic ring, so order is per ring.
  for (const auto& [ring, stream] : harness.streams) expect_subsequence(stream, written);
  std::vector<Record> read = harness.records();
  std::ranges::sort(read, {}, &Record::number);
  EXPECT_TRUE(read == written);
}

TEST_P(Ring, TheSizeLimitIsExact) {
  for (const uint32_t subbuffer_size : {4096U, 1U << 20U}) {
    Harness harness(GetParam(), subbuffer_size, 4);
    const size_t max_text = ring::event_size_limit(subbuffer_size) - sizeof(uint64_t) - 1;
    harness.write(0, 0);
    harness.write(70001, 1, std::string(max_text, 'x'));
    harness.write(70001, 2, std::string(max_text + 1, 'x'));
    harness.drain();
    ASSERT_EQ(harness.records().size(), 2);
    EXPECT_EQ(harness.records()[1].text.size(), max_text);
    EXPECT_EQ(harness.lost, 1);
    EXPECT_EQ(harness.oversized, 1);
  }
}

TEST_P(Ring, ATextThatShrankKeepsItsLength) {
  Harness harness(GetParam(), 4096, 2);
  harness.write(1, 0, std::string(300, 'a') + '\0' + std::string(40, 'b') + '\0');
  harness.write(0, 1);
  harness.drain();
  ASSERT_EQ(harness.records().size(), 2);
  EXPECT_EQ(harness.records()[0].text, std::string(300, 'a') + '#' + std::string(40, 'b') + '#');
}

TEST_P(Ring, CloseEventsTakeFourBytesOfHeader) {
  Harness harness(GetParam(), 1U << 20U, 2);
  SteeredClock::time += second;
  for (uint64_t number = 0; number < 1000; ++number) {
    SteeredClock::time += 900 * microsecond;
    harness.write(0, number);
  }
  harness.drain();
  EXPECT_EQ(harness.bytes, 1000 * (4 + 8) + (TRACER_EXTENDED_SIZE - 4));
}

TEST_P(Ring, AClockThatStepsBackGivesNoWrap) {
  Harness harness(GetParam(), 4096, 2);
  const uint64_t first = SteeredClock::time += 100;
  harness.write(0, 0);
  SteeredClock::time -= 30;
  harness.write(0, 1);
  harness.drain();
  EXPECT_TRUE((harness.records() == std::vector<Record>{{0, first, 0, ""}, {0, first, 1, ""}}));
}

TEST_P(Ring, AnInactiveRingNeitherRecordsNorCounts) {
  Harness harness(GetParam(), 4096, 2);
  harness.write(0, 0);
  harness.file.header().active = 0;
  for (uint64_t number = 1; number < 5000; ++number) harness.write(0, number);
  harness.drain();
  EXPECT_EQ(harness.records().size(), 1);
  EXPECT_EQ(harness.lost, 0);
}

TEST_P(Ring, RecoversFromScribbling) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Harness harness(GetParam(), 4096, 4, seed % 2 == 1);
    for (uint64_t number = 0; number < 200; ++number) harness.write(1, number, "before");
    auto* words = reinterpret_cast<uint64_t*>(&harness.file.header());
    const uint64_t first =
        seed % 3 == 0 ? ring::data_offset(harness.geometry, 0) : TRACER_RING_CONTROL_OFFSET;
    const uint64_t end =
        seed % 3 == 1 ? ring::data_offset(harness.geometry, 0) : ring::file_size(harness.geometry);
    std::generate(words + first / 8, words + end / 8, std::ref(random));
    for (uint64_t number = 0; number < 200; ++number) harness.write(1, number, "during");
    harness.drain();
    EXPECT_GT(harness.damaged + harness.lost + harness.lost_packets, 0);
    EXPECT_LE(harness.lost, 400);

    harness.streams.clear();
    std::vector<Record> written;
    while (written.size() < 100) {
      const Record& record = written.emplace_back(random_record(random, written.size(), 40));
      harness.write(record.id, record.number, record.text);
    }
    harness.drain();
    EXPECT_TRUE(harness.records() == written);
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Ring, testing::Values(Path::rseq, Path::atomic), path_name);

class AtomicRing : public Ring {};

TEST_P(AtomicRing, AWriterThatDiedCostsOneCountedEvent) {
  Harness harness(GetParam(), 4096, 4);
  harness.write(0, 0);
  uint64_t& head = ring::controls_of(&harness.file.header())[ring::atomic_ring(cpus[0])].head;
  head = ring::claim_after(head, ring::frame_size(100));
  harness.write(0, 2);

  harness.drain(ring::Reach::committed);
  EXPECT_EQ(harness.records().size(), 1) << "the writer may only be slow";
  SteeredClock::time += 3 * second;
  harness.drain(ring::Reach::committed);
  ASSERT_EQ(harness.records().size(), 2);
  EXPECT_EQ(harness.records()[1].number, 2);
  EXPECT_EQ(harness.lost, 1);
}

TEST_P(AtomicRing, ClaimsWrapWithoutMixingPositionAndCount) {
  const uint64_t position = (uint64_t{1} << 43U) - 8;
  const uint64_t last = position / 8 << TRACER_CLAIM_COUNT_BITS | ring::claim_count_mask;
  const uint64_t next = ring::claim_after(last, 48);
  EXPECT_EQ(next & ring::claim_count_mask, 0);
  EXPECT_EQ(ring::claim_distance(next, position), 48);
  EXPECT_EQ(ring::claim_distance(last, position + 48), -48);
}

INSTANTIATE_TEST_SUITE_P(Paths, AtomicRing, testing::Values(Path::atomic), path_name);

}  // namespace
}  // namespace tracer::test
