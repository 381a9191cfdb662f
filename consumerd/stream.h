#pragma once

#include <functional>
#include <memory>

#include "consumerd/trace_output.h"
#include "lib/protocol/model.h"
#include "lib/ring/reader.h"

namespace tracer::consumerd {

// Makes the packets of one stream of a chunk. What the sink does not take is counted as lost.
class Stream {
 public:
  struct Options {
    uint32_t stream_class = 0;
    std::string name;
    uint32_t cpu = 0;
    uint64_t file_size = 0;                      // 0: one file
    uint64_t file_count = 0;                     // 0: none is deleted
    const ring::SharedShapes* shapes = nullptr;  // null for the state stream
    uint64_t instance = 0;
  };

  struct Losses {
    uint64_t events = 0;
    uint64_t packets = 0;
    bool operator==(const Losses&) const = default;
  };
  // What the present file has of the totals.
  struct Share {
    uint64_t events = 0;
    uint64_t bytes = 0;
  };

  // How far the stream is written.
  struct Position {
    uint64_t last_time = 0;
    sink::Position sink = {};
    uint64_t packets = 0;
    Losses recorded = {};
    Share in_file = {};
    Totals totals = {};
  };

  Stream(std::shared_ptr<TraceOutput> trace, Options options, uint64_t start_time);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  [[nodiscard]] Position position() const;
  void resume(const Position& position);

  // `hook` hears how many bytes of the batch under way lie before the new, empty file.
  void before_new_file(std::function<void(uint64_t)> hook) { before_new_file_ = std::move(hook); }

  void write(const ring::Batch& batch);
  // For the state stream, whose events are in no total, and so are not counted if they are lost.
  bool try_write(const ring::Batch& batch);

  // Writes an empty packet if a loss is in no packet yet. If the disk refuses that too, and
  // `is_final`, the lost events become unplaced ones, for the trace's loss stream.
  void record_losses(bool is_final = false);
  // For that stream. Its first packet is written at once, so that its files have room for more.
  void record_unplaced(uint64_t events, uint64_t time);
  [[nodiscard]] uint64_t unrecorded_events() const { return losses().events - recorded_.events; }

  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  void write_events(const ring::Batch& batch);

  bool try_packet(const ring::Batch& batch);
  bool write_packet(const ring::Batch& batch, bool with_losses);
  void copy_to_taps(const ring::Batch& batch, uint64_t packet_number);
  void notice_lost_file();
  // Readers learn of damage as of a packet that is missing.
  [[nodiscard]] Losses losses() const {
    return {totals_.lost_events - totals_.unplaced_events,
            totals_.lost_packets + totals_.damaged_regions};
  }

  const std::shared_ptr<TraceOutput> trace_;
  const Options options_;

  ctf::PacketHeader header_{};
  std::unique_ptr<sink::Stream> sink_;
  uint64_t packets_ = 0;
  uint64_t last_time_;
  Losses recorded_;
  Share in_file_;
  bool has_failed_ = false;  // the sink threw at the latest packet
  Totals totals_;
  uint64_t batch_bytes_ = 0;
  std::function<void(uint64_t)> before_new_file_;
};

// Each ring of a set adds its number.
constexpr uint64_t first_instance_of(uint64_t set_of_rings) {
  return set_of_rings * 2 * ring::max_cpus;
}

}  // namespace tracer::consumerd
