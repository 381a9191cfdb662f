#pragma once

// Real writers and readers on a real ring file, with a clock that the test can steer.

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "lib/base/trace_clock.h"
#include "lib/ring/ring_file.h"
#include "lib/ring/writer.h"

namespace tracer::test {

// The real clock, with a pause inside each critical section so that races really happen.
struct SlowClock {
  static constexpr int delay = 8;
  static uint64_t now() { return trace_time(); }
};

struct SteeredClock {
  static constexpr int delay = 0;
  static inline uint64_t time = 0;
  static uint64_t now() { return time; }
};

enum class Path { rseq, atomic };

struct Record {
  uint32_t id = 0;
  uint64_t time = 0;
  uint64_t number = 0;
  std::string text;

  bool operator==(const Record&) const = default;
};

// Each event is a 64-bit number; those with an odd id also have a string.
constexpr std::array<uint32_t, 6> test_ids{0, 1, 4094, 4095, 4096, 70001};

template <typename Clock>
class RingHarness {
 public:
  RingHarness(Path path, uint32_t subbuffer_size, uint32_t subbuffer_count, bool overwrite = false)
      : geometry{ring::possible_cpus(), subbuffer_count, subbuffer_size, overwrite ? 1U : 0U} {
    for (const uint32_t id : test_ids) {
      shapes_.add(
          {id % 2 == 0 ? ring::RecordShape{id, {}, 8} : ring::RecordShape{id, {{8, 0}}, 0}});
    }
    EXPECT_TRUE(
        writer_.map(fd.get(), geometry, true, path == Path::rseq ? ring::rseq::find_area() : 0));
    for (uint32_t index = 0; index < ring::ring_count(geometry); ++index) {
      readers_.push_back(file.make_reader(index, shapes_, Clock::now, Clock::now()));
    }
    file.header().active = 1;
  }

  // By the same two routes as libtracer. Allocates nothing, so a signal handler may call it.
  void write(uint32_t id, uint64_t number, std::string_view text = {}) const {
    static constexpr std::array<ring::rseq::Step, 1> plain{{{8, TRACER_SHAPE_SCALAR, 0, 0}}};
    static constexpr std::array<ring::rseq::Step, 2> with_text{
        {{8, TRACER_SHAPE_STRING, 1, 0}, {0, TRACER_SHAPE_SCALAR, 0, 0}}};
    const std::array<uint64_t, 5> arguments{number, reinterpret_cast<uintptr_t>(text.data()),
                                            text.size()};
    const auto* packed = reinterpret_cast<const char*>(arguments.data());
    const ring::rseq::Plan plan =
        id % 2 == 0 ? writer_.plan(id, plain, 0) : writer_.plan(id, with_text, 0);
    if (writer_.try_write(&plan, Clock::now(), packed, {packed, 0})) return;
    const size_t size = sizeof number + (id % 2 == 0 ? 0 : text.size() + 1);
    std::array<ring::Piece, 4> pieces{{{},
                                       {&number, sizeof number, false},
                                       {text.data(), text.size(), true},
                                       {nullptr, 1, false}}};
    writer_.write(id, std::span(pieces).first(id % 2 == 0 ? 2 : 4), size);
  }

  void drain(ring::Reach reach = ring::Reach::everything) {
    for (uint32_t index = 0; index < readers_.size(); ++index) {
      readers_[index]->begin_pass(reach);
      for (bool more = true; more;) {
        ring::Batch batch;
        more = readers_[index]->read(window_, batch);
        lost += batch.lost_events;
        oversized += batch.oversized_events;
        lost_packets += batch.lost_packets;
        damaged += batch.damaged_regions;
        bytes += batch.records.size();
        decode(batch, streams[index]);
      }
    }
  }

  [[nodiscard]] std::vector<Record> records() const {
    std::vector<Record> all;
    for (const auto& [index, stream] : streams) all.insert(all.end(), stream.begin(), stream.end());
    return all;
  }

  const ring::Geometry geometry;
  const Fd fd = ring::create_ring_file(geometry, "test");
  ring::RingFile file{fd.get(), geometry};
  std::map<uint32_t, std::vector<Record>> streams;
  uint64_t lost = 0;
  uint64_t oversized = 0;
  uint64_t lost_packets = 0;
  uint64_t damaged = 0;
  uint64_t bytes = 0;

 private:
  // As a CTF reader would: from the packet's first time, with a smaller low part meaning a wrap.
  static void decode(const ring::Batch& batch, std::vector<Record>& stream) {
    constexpr uint64_t wrap = uint64_t{1} << 20U;
    const size_t before = stream.size();
    uint64_t time = batch.first_time;
    for (const char* at = batch.records.data();
         at != batch.records.data() + batch.records.size();) {
      const auto word = load_unaligned<uint32_t>(at);
      Record record{word % 4096, 0, 0, {}};
      at += 4;
      if (record.id == 4095) {
        record.id = word / 4096;
        time = load_unaligned<uint64_t>(at);
        at += 8;
      } else {
        time = time - time % wrap + word / 4096 + (word / 4096 < time % wrap ? wrap : 0);
      }
      record.time = time;
      record.number = load_unaligned<uint64_t>(at);
      at += 8;
      if (record.id % 2 == 1) at += (record.text = at).size() + 1;
      stream.push_back(std::move(record));
    }
    EXPECT_EQ(stream.size() - before, batch.events);
    EXPECT_EQ(time, batch.events == 0 ? batch.first_time : batch.last_time);
  }

  ring::SharedShapes shapes_;
  ring::Writer<Clock> writer_;
  std::vector<std::unique_ptr<ring::Reader>> readers_;
  std::vector<char> window_ = std::vector<char>(ring::window_size);
};

class RingTest : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override {
    if (GetParam() == Path::rseq && ring::rseq::find_area() == 0) GTEST_SKIP() << "no rseq here";
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
    }
  }
  void TearDown() override { sched_setaffinity(0, sizeof allowed_, &allowed_); }

  void move_to(size_t index) const {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpus[index % cpus.size()], &set);
    sched_setaffinity(0, sizeof set, &set);
  }

  std::vector<int> cpus;

 private:
  cpu_set_t allowed_{};
};

inline std::string path_name(const testing::TestParamInfo<Path>& info) {
  return info.param == Path::rseq ? "rseq" : "atomic";
}

}  // namespace tracer::test
