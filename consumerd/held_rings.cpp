#include "consumerd/held_rings.h"

#include "lib/base/trace_clock.h"

namespace tracer::consumerd {

HeldRings::HeldRings(std::unique_ptr<RingSource> source, Stream::Options stream,
                     std::unique_ptr<Journal> journal, uint64_t created)
    : source_(std::move(source)),
      stream_(std::move(stream)),
      journal_(std::move(journal)),
      created_(created) {
  if (journal_)
    written_ = journal_->load(source_->ring_count()).value_or(Checkpoint()).earlier_chunks;
  open_new_rings();
  for (auto& [number, ring] : rings_) {
    const std::optional<Checkpoint> cleared = journal_ ? journal_->load(number) : std::nullopt;
    if (!cleared) continue;
    ring.reader->resume(cleared->reader);
    dropped_before_clear_ += cleared->earlier_chunks;
  }
}

void HeldRings::open_new_rings() {
  for (uint32_t ring = 0; ring < source_->ring_count(); ++ring) {
    if (!rings_.contains(ring) && source_->is_used(ring)) {
      rings_[ring] = source_->open(ring, *stream_.shapes, created_);
    }
  }
}

void HeldRings::include_unread(const ring::Geometry& geometry) {
  for (auto& [number, ring] : rings_) {
    const ring::Control& control = source_->counters(number);
    ring::Reader::Cursor cursor = ring.reader->cursor();
    cursor.tail = control.tail & -uint64_t{geometry.subbuffer_size};
    if (geometry.overwrite == 0 && number == ring::rseq_ring(ring.cpu) &&
        control.head - cursor.tail == ring::ring_size(geometry)) {
      ring.reader->resume(cursor);
    }
  }
}

void HeldRings::freeze(std::vector<Frozen>& into) {
  open_new_rings();
  for (auto& [number, ring] : rings_) {
    into.push_back({ring.reader->freeze(), ring.stream(stream_, number), shared_from_this()});
  }
}

// Reading and not skipping, since a compact header builds on the time of the record before it.
void HeldRings::clear() {
  open_new_rings();
  std::vector<char> window(ring::window_size);
  const uint64_t deadline = trace_time() + ring::writer_timeout;
  for (auto& [number, ring] : rings_) {
    do {
      ring.reader->begin_pass(ring::Reach::everything);
      for (ring::Batch batch; ring.reader->read(window, batch);) batch = {};
    } while (ring.reader->awaits_writer() && trace_time() < deadline);
    journal_->save(number, {.reader = ring.reader->cursor(), .earlier_chunks = dropped_in(number)});
  }
  const std::lock_guard lock(mutex_);
  written_ = {};
  save_totals();
  dropped_before_clear_ = dropped();
}

Totals HeldRings::dropped_in(uint32_t ring) const {
  Totals totals;
  totals.oversized_events = load_acquire(source_->counters(ring).oversized);
  totals.lost_events = load_acquire(source_->counters(ring).lost);
  return totals;
}

Totals HeldRings::dropped() const {
  Totals totals;
  for (uint32_t ring = 0; ring < source_->ring_count(); ++ring) totals += dropped_in(ring);
  return totals;
}

Totals HeldRings::totals() const {
  const std::lock_guard lock(mutex_);
  const Totals now = dropped();
  const auto since_clear = [&](uint64_t Totals::*count) {
    return now.*count - std::min(now.*count, dropped_before_clear_.*count);
  };
  Totals totals = written_;
  totals.lost_events = since_clear(&Totals::lost_events);
  totals.oversized_events = since_clear(&Totals::oversized_events);
  return totals;
}

void HeldRings::count_snapshot(const Totals& written) {
  const std::lock_guard lock(mutex_);
  written_.events += written.events;
  written_.bytes += written.bytes;
  written_.damaged_regions += written.damaged_regions;
  save_totals();
}

// In the slot after the last ring's.
void HeldRings::save_totals() {
  if (journal_) journal_->save(source_->ring_count(), {.earlier_chunks = written_});
}

}  // namespace tracer::consumerd
