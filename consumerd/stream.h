#pragma once

#include <functional>
#include <memory>

#include "consumerd/trace_output.h"
#include "lib/protocol/model.h"
#include "lib/ring/reader.h"

namespace tracer::consumerd {

// One stream of a chunk: its files and their indexes. A batch that cannot be written is counted as
// lost.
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

  // How far the files are written.
  struct Position {
    uint64_t last_time = 0;
    uint64_t file_number = 0;
    uint64_t data_size = 0;
    uint64_t index_size = 0;
    uint64_t packets = 0;
    uint64_t recorded_losses = 0;
    uint64_t tapped_losses = 0;
    Totals totals = {};
  };

  Stream(std::shared_ptr<TraceOutput> trace, Options options, uint64_t start_time);

  [[nodiscard]] Position position() const;
  void resume(const Position& position);

  // `hook` hears how many bytes of the batch under way lie before the new, empty file.
  void before_new_file(std::function<void(uint64_t)> hook) { before_new_file_ = std::move(hook); }

  void write(const ring::Batch& batch);

  // Writes an empty packet if a loss is in no packet yet.
  void record_losses();

  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  void send_to_tap(const ring::Batch& batch);
  void write_events(const ring::Batch& batch);
  void make_room(uint64_t packet_size);
  [[nodiscard]] std::string file_name() const;
  bool try_packet(std::string_view records, uint64_t begin, uint64_t end);
  void write_packet(std::string_view records, uint64_t begin, uint64_t end, bool with_losses);
  [[nodiscard]] uint64_t losses() const { return totals_.lost_events + missing_packets(); }
  // Readers learn of damage as of a packet that is missing.
  [[nodiscard]] uint64_t missing_packets() const {
    return totals_.lost_packets + totals_.damaged_regions;
  }

  const std::shared_ptr<TraceOutput> trace_;
  const Options options_;
  uint64_t file_number_ = 0;
  ctf::PacketHeader header_{};
  OutputFile data_;
  OutputFile index_;
  uint64_t packets_ = 0;
  uint64_t last_time_;
  uint64_t recorded_losses_ = 0;
  uint64_t tapped_losses_ = 0;
  Totals totals_;
  uint64_t batch_bytes_ = 0;
  std::function<void(uint64_t)> before_new_file_;
};

// Each ring of a set adds its number.
constexpr uint64_t first_instance_of(uint64_t set_of_rings) {
  return set_of_rings * 2 * ring::max_cpus;
}

}  // namespace tracer::consumerd
