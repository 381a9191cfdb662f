#pragma once

#include "consumerd/trace_output.h"
#include "lib/protocol/model.h"
#include "lib/ring/reader.h"

namespace tracer::consumerd {

// One stream file and its index. A batch that cannot be written is counted as lost.
class Stream {
 public:
  Stream(TraceOutput& trace, uint32_t stream_class, const std::string& name, uint32_t cpu,
         uint64_t start_time);

  void write(const ring::Batch& batch);

  // Writes an empty packet if a loss is in no packet yet.
  void record_losses();

  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  void send_to_tap(const ring::Batch& batch);
  bool try_packet(std::string_view records, uint64_t begin, uint64_t end);
  void write_packet(std::string_view records, uint64_t begin, uint64_t end, bool with_losses);
  [[nodiscard]] uint64_t losses() const { return totals_.lost_events + missing_packets(); }
  // Readers learn of damage as of a packet that is missing.
  [[nodiscard]] uint64_t missing_packets() const {
    return totals_.lost_packets + totals_.damaged_regions;
  }

  TraceOutput& trace_;
  ctf::PacketHeader header_{};
  OutputFile data_;
  OutputFile index_;
  uint64_t packets_ = 0;
  uint64_t last_time_;
  uint64_t recorded_losses_ = 0;
  uint64_t tapped_losses_ = 0;
  Totals totals_;
};

}  // namespace tracer::consumerd
