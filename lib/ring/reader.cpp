#include "lib/ring/reader.h"

#include <utility>

#include "lib/base/time.h"

namespace tracer::ring {

Batch take_front(Batch& batch, const ShapeTable& shapes, size_t size, uint64_t latest_time) {
  const Scan scan = shapes.scan(batch.records.substr(0, size), batch.first_time, latest_time);
  Batch front = batch;
  front.records = batch.records.substr(0, scan.size);
  front.events = scan.events;
  front.last_time = scan.last_time;
  // A packet's first record may have a compact header, since the packet gives its whole time.
  const std::string_view rest = batch.records.substr(scan.size);
  batch = {rest, batch.events - scan.events, decode_header(rest, scan.last_time).time,
           batch.last_time};
  return front;
}

bool CounterWatch::observe(uint64_t value, uint64_t now) {
  // The allowance covers a consumer that was preempted between the clock and the counter.
  const bool plausible = value - observed_ <= now - checked_at_ + 10 * second;
  if (!plausible) taken_ += value - observed_;
  observed_ = value;
  checked_at_ = now;
  return plausible;
}

uint64_t CounterWatch::take_until(uint64_t value) {
  if (value - taken_ > observed_ - taken_) return 0;
  const uint64_t taken = value - std::exchange(taken_, value);
  return std::exchange(skips_, false) ? 0 : taken;
}

Reader::Reader(const RingView& ring)
    : ring_(ring),
      last_time_(ring.created),
      passed_at_(ring.created),
      lost_(ring.created),
      oversized_(ring.created) {}

uint64_t Reader::read_clock() {
  const uint64_t now = ring_.clock();
  latest_time_ = now + 2 * max_clock_skew;
  return now;
}

void Reader::observe_counters(Reach reach, uint64_t now) {
  reach_ = reach;
  passed_at_ = now;
  const bool oversized_is_valid = oversized_.observe(load_acquire(ring_.control->oversized), now);
  const bool lost_is_valid = lost_.observe(load_acquire(ring_.control->lost), now);
  if (!oversized_is_valid || !lost_is_valid || load_relaxed(ring_.control->tail) != tail_) {
    ++damaged_regions_;
    move_tail(tail_);
  }
}

bool Reader::is_plausible(uint64_t distance, uint64_t now) const {
  // Padding moves the head by a sub-buffer at once, but only after much of it was filled.
  constexpr uint64_t bytes_per_ns = 256;
  if (distance <= ring_size(ring_.geometry)) return true;
  return ring_.geometry.overwrite != 0 && distance / bytes_per_ns <= now - passed_at_ + second;
}

bool Reader::finish_pass(Batch& batch) {
  if (reach_ != Reach::full_subbuffers) batch.lost_events += lost_.take_all();
  batch.oversized_events += oversized_.take_all();
  batch.damaged_regions += std::exchange(damaged_regions_, 0);
  return false;
}

void Reader::move_tail(uint64_t position) {
  tail_ = position;
  if (!holds_tail_) release_tail();
}

// Pairs with the writers' acquiring load: what lies below has been copied out.
void Reader::release_tail() { store_release(ring_.control->tail, tail_); }

Reader::Cursor Reader::cursor() const {
  return {tail_, last_time_, passed_at_, damaged_regions_, lost_, oversized_, {}};
}

void Reader::resume(const Cursor& cursor) {
  last_time_ = cursor.last_time;
  passed_at_ = cursor.passed_at;
  damaged_regions_ = cursor.damaged_regions;
  lost_ = cursor.lost;
  oversized_ = cursor.oversized;
  move_tail(cursor.tail);
}

}  // namespace tracer::ring
