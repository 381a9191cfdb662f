#pragma once

#include <map>
#include <mutex>

#include "consumerd/journal.h"
#include "consumerd/ring_source.h"

namespace tracer::consumerd {

// A set of rings that nothing drains. They have no thread, and their writers wake nobody.
class HeldRings : public std::enable_shared_from_this<HeldRings> {
 public:
  struct Frozen {
    std::unique_ptr<ring::Reader> reader;
    Stream::Options stream;
    std::shared_ptr<HeldRings> origin;
  };

  // Without a journal they cannot be cleared.
  HeldRings(std::unique_ptr<RingSource> source, Stream::Options stream,
            std::unique_ptr<Journal> journal, uint64_t created);
  HeldRings(const HeldRings&) = delete;
  HeldRings& operator=(const HeldRings&) = delete;
  ~HeldRings() { source_->set_active(false); }

  [[nodiscard]] const RingSource& source() const { return *source_; }

  // What snapshots took, and what the writers dropped.
  [[nodiscard]] Totals totals() const;
  void count_snapshot(const Totals& written);

  // One thread at a time calls these.
  void freeze(std::vector<Frozen>& into);
  void clear();
  // For rings that another consumer drained: a full one still has its oldest sub-buffer.
  void include_unread(const ring::Geometry& geometry);

 private:
  void open_new_rings();
  void save_totals();
  [[nodiscard]] Totals dropped_in(uint32_t ring) const;
  [[nodiscard]] Totals dropped() const;

  const std::unique_ptr<RingSource> source_;
  const Stream::Options stream_;
  const std::unique_ptr<Journal> journal_;
  const uint64_t created_;
  std::map<uint32_t, RingSource::Ring> rings_;

  mutable std::mutex mutex_;  // guards what follows
  Totals written_;
  Totals dropped_before_clear_;
};

}  // namespace tracer::consumerd
