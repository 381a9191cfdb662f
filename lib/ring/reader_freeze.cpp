// How a reader copies its ring for a snapshot.

#include "lib/ring/reader.h"

namespace tracer::ring {
namespace {

// The end of the piece that begins at `position`. No piece wraps around the ring.
uint64_t piece_end(const Geometry& geometry, uint64_t position, uint64_t end) {
  return position +
         std::min(geometry.subbuffer_size - position % geometry.subbuffer_size, end - position);
}

}  // namespace

// The oldest first, to stay ahead of the writers. Returns where the unbroken part begins.
uint64_t Reader::copy_intact(const Extent& extent, char* into) const {
  uint64_t start = extent.start;
  for (uint64_t position = start; position != extent.end;) {
    const uint64_t next = piece_end(ring_.geometry, position, extent.end);
    const uint64_t offset = position % ring_size(ring_.geometry);
    std::memcpy(into + offset, ring_.data + offset, next - position);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);  // the copy comes before this look at the head
    if (ring_.geometry.overwrite != 0 && is_overwritten(position)) start = next;
    position = next;
  }
  return start;
}

std::unique_ptr<Reader> Reader::freeze() {
  constexpr int max_attempts = 50;
  auto copy = std::make_unique<Copy>();
  copy->data = std::make_unique_for_overwrite<char[]>(ring_size(ring_.geometry));
  copy->original = ring_.data;
  Control& control = copy->control;
  // A copy that the writers lapped, as while this thread was preempted, is taken again.
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const Extent extent = find_unread();
    control.head = extent.head;
    control.lost = load_acquire(ring_.control->lost);
    control.oversized = load_acquire(ring_.control->oversized);
    control.tail = copy_intact(extent, copy->data.get());
    if (extent.end - control.tail >= (extent.end - extent.start) / 4) break;
  }
  copy->made = ring_.clock();

  RingView view = ring_;
  view.geometry.overwrite = 0;
  view.control = &control;
  view.data = copy->data.get();
  std::unique_ptr<Reader> clone = make_clone(view, control.tail);
  clone->tail_ = control.tail;
  clone->last_time_ = last_time_;
  clone->lost_ = lost_;
  clone->oversized_ = oversized_;
  if (control.tail != tail_) clone->lost_.skip_to_next_take();
  clone->copy_ = std::move(copy);
  return clone;
}

void Reader::copy_again(uint64_t start, uint64_t end) {
  while (start != end) {
    const uint64_t next = piece_end(ring_.geometry, start, end);
    const uint64_t offset = start % ring_size(ring_.geometry);
    std::memcpy(&copy_->data[offset], copy_->original + offset, next - start);
    start = next;
  }
}

bool Reader::has_waited_for_writers() const {
  return ring_.clock() - copy_->made >= writer_timeout;
}

}  // namespace tracer::ring
