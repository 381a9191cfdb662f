#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "consumerd/drain.h"
#include "consumerd/snapshot.h"

namespace tracer::consumerd {

// One CTF trace being written, chunk after chunk, or kept for snapshots. The thread of its
// connection owns it. Other threads call only report() and take_frozen(), which wait for no sink.
class Trace {
 public:
  Trace(const consumer::OpenTrace& request, const Fd& journal, Fd declarations, Fd destination);

  void add_rings(const consumer::AddRings& request, const Fd& journal,
                 std::unique_ptr<RingSource> source);
  consumer::Retirement retire_rings(uint64_t number);
  void wake();
  void write_state(std::vector<consumer::StateRecord> records);
  void set_alarm(uint64_t chunk_bytes, Fd eventfd);
  void add_totals(const consumer::AddTotals& request);
  void set_taps(std::vector<Fd> files, Domain domain);
  void replace_metadata(std::string text) { chunk_->replace_first_metadata(std::move(text)); }
  void flush(bool is_final);
  void next_chunk(const consumer::NextChunk& request, Fd destination);
  void freeze(bool cancels);

  [[nodiscard]] consumer::Report report() const;
  // What was frozen, and all else of a snapshot but its sink.
  SnapshotPart take_frozen(const consumer::Identity& identity);

 private:
  // One of the two pointers is set.
  struct Rings {
    uint32_t stream_class = 0;
    std::shared_ptr<Drain> drain = {};
    std::shared_ptr<HeldRings> held = {};

    [[nodiscard]] Totals totals() const { return drain ? drain->totals() : held->totals(); }
  };

  std::shared_ptr<TraceOutput> open_chunk(const consumer::Identity& identity, Fd destination);
  // With `next`, the chunk ends and the rings go on there.
  void flush_rings(const std::shared_ptr<TraceOutput>& next, bool clears, bool is_final);
  void record_unplaced();
  void write_waiting_state();

  const consumer::OpenTrace options_;
  Declarations declarations_;
  LiveTaps taps_{declarations_};
  Journal journal_;
  std::optional<CheckpointedStream> state_;
  std::optional<CheckpointedStream> losses_;
  std::vector<consumer::StateRecord> waiting_state_;  // for room on the disk

  mutable std::mutex mutex_;  // the owner takes it to change what follows, and others to read it
  std::shared_ptr<TraceOutput> chunk_;
  std::string earlier_error_;
  uint64_t unrecorded_events_ = 0;  // lost, and not even counted in the files
  uint64_t dropped_state_events_ = 0;
  uint64_t waiting_state_events_ = 0;
  uint64_t unplaced_in_snapshots_ = 0;
  std::map<uint64_t, Rings> rings_;     // by number
  std::map<uint32_t, Totals> retired_;  // by stream class
  std::vector<consumer::StateRecord> held_state_;
  std::optional<std::vector<HeldRings::Frozen>> frozen_;
};

}  // namespace tracer::consumerd
