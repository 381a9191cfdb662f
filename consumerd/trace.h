#pragma once

#include "consumerd/drain.h"
#include "consumerd/snapshot.h"

namespace tracer::consumerd {

// One CTF trace being written, chunk after chunk, or kept for snapshots: its stream classes and
// their rings. One thread makes the quick requests, and another the slow ones.
class Trace {
 public:
  Trace(const consumer::OpenTrace& request, const Fd& journal, Fd destination);

  void declare(const consumer::Declare& request);
  void add_rings(const consumer::AddRings& request, const Fd& journal,
                 std::unique_ptr<RingSource> source);
  consumer::Retirement retire_rings(uint64_t number);
  void set_active(uint32_t stream_class, bool active);
  void write_state(std::vector<consumer::StateRecord> records);
  void set_alarm(uint64_t chunk_bytes, Fd eventfd);
  [[nodiscard]] consumer::Report report() const;

  void flush();
  void next_chunk(const consumer::NextChunk& request, Fd folder);
  void freeze(bool cancels);
  // What was frozen, and all else of a snapshot but its folder.
  SnapshotPart take_frozen(const consumer::Identity& identity);

 private:
  // By number. A slow request may hold on to rings that are retired meanwhile.
  template <typename Rings>
  using Sets = std::map<uint64_t, std::shared_ptr<Rings>>;

  struct StreamClass {
    ring::SharedShapes shapes;
    bool active = false;
    Sets<Drain> drains;
    Sets<HeldRings> held;
  };

  // Call with the lock.
  template <typename Rings>
  std::vector<std::shared_ptr<Rings>> all(Sets<Rings> StreamClass::*kind) const;
  void require(const Fd& descriptor) const;

  const consumer::Destination destination_;
  const Credentials owner_;
  const bool resumes_;
  Journal journal_;

  mutable std::mutex mutex_;  // guards what follows
  std::shared_ptr<TraceOutput> chunk_;
  std::shared_ptr<TraceOutput> closing_chunk_;
  std::string declarations_;
  std::string earlier_error_;
  std::optional<Lane> state_;
  std::vector<consumer::StateRecord> held_state_;  // for snapshots, or until `state_` is open
  std::map<uint32_t, StreamClass> classes_;

  std::optional<std::vector<HeldRings::Frozen>> frozen_;  // the slow thread's
};

}  // namespace tracer::consumerd
