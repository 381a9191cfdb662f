#include "lib/ring/subbuffer_reader.h"

#include "lib/base/time.h"

namespace tracer::ring {

uint64_t SubbufferReader::subbuffer_of(uint64_t position) const {
  return position & -uint64_t{ring_.geometry.subbuffer_size};
}

bool SubbufferReader::has_full_subbuffer() const {
  return subbuffer_of(load_relaxed(ring_.control->head)) != subbuffer_of(tail_);
}

void SubbufferReader::begin_pass(Reach reach) {
  const uint64_t head = load_acquire(ring_.control->head);
  const uint64_t now = read_clock();
  const bool is_valid = is_plausible(head - tail_, now);
  observe_counters(reach, now);
  if (!is_valid) {
    skip_damage(head);
    end_ = tail_;
  } else if (reach != Reach::full_subbuffers) {
    end_ = whole_below(head);
  } else {
    const uint64_t closed = whole_below(subbuffer_of(head));
    end_ = subbuffer_of(head) == subbuffer_of(tail_) ? tail_ : closed;
  }
}

// Goes on at the next sub-buffer, or at the head if that comes first. There the next header may be
// compact, and builds on the floor, which belongs to this head only if no writer came between.
void SubbufferReader::skip_damage(uint64_t from) {
  ++damaged_regions_;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const uint64_t head = load_acquire(ring_.control->head);
    if (head - from >= subbuffer_of(from) + ring_.geometry.subbuffer_size - from) break;
    const uint64_t floor = load_acquire(ring_.control->time_floor);
    if (load_acquire(ring_.control->head) != head) continue;
    read_clock();
    if (floor > last_time_ && floor <= latest_time_) last_time_ = floor;
    end_ = head;
    move_tail(head);
    return;
  }
  move_tail(subbuffer_of(from) + ring_.geometry.subbuffer_size);
}

// An aborted copy dirties the sub-buffer that holds `head` without moving it, so the whole of
// that sub-buffer's previous lap counts as gone.
bool SubbufferReader::skip_overwritten(Batch& batch) {
  if (ring_.geometry.overwrite == 0) return false;
  __atomic_thread_fence(__ATOMIC_ACQUIRE);  // the copy comes before this look at the head
  const uint64_t ahead = subbuffer_of(load_acquire(ring_.control->head)) - subbuffer_of(tail_);
  if (ahead < ring_size(ring_.geometry)) return false;
  const uint64_t gone = ahead - ring_size(ring_.geometry) + ring_.geometry.subbuffer_size;
  // What lies past the end of this pass is for the next one, which checks the head first.
  const uint64_t skipped =
      std::min(gone, round_up(end_ - subbuffer_of(tail_), ring_.geometry.subbuffer_size));
  batch.lost_packets += skipped / ring_.geometry.subbuffer_size;
  move_tail(subbuffer_of(tail_) + skipped);
  return true;
}

bool SubbufferReader::read(std::span<char> window, Batch& batch) {
  const auto remaining = [this] { return static_cast<int64_t>(end_ - tail_); };
  if (remaining() <= 0) return finish_pass(batch);
  if (skip_overwritten(batch)) return true;

  const uint64_t to_boundary = subbuffer_of(tail_) + ring_.geometry.subbuffer_size - tail_;
  const uint64_t available = std::min<uint64_t>(to_boundary, remaining());
  std::string_view bytes(window.data(), std::min(available, window.size()));
  // Checks run on the copy, which nobody can change afterwards.
  std::memcpy(window.data(), ring_.data + (tail_ & (ring_size(ring_.geometry) - 1)), bytes.size());
  if (skip_overwritten(batch)) return true;

  uint64_t used = 0;
  if (tail_ == subbuffer_of(tail_)) {
    used = sizeof(tracer_subbuffer_header);
    const auto header = load_unaligned<tracer_subbuffer_header>(bytes.data());
    if (bytes.size() < used || header.position != tail_) {
      skip_damage(tail_);
      return true;
    }
    batch.lost_events += lost_.take_until(header.lost);
    bytes.remove_prefix(used);
  }

  const Scan scan = ring_.shapes->table()->scan(bytes, last_time_, latest_time_);
  used += scan.size;
  last_time_ = scan.last_time;
  batch.records = bytes.substr(0, scan.size);
  batch.events = scan.events;
  batch.first_time = scan.first_time;
  batch.last_time = scan.last_time;

  const bool is_padding =
      scan.end == Scan::End::padding || to_boundary - used < TRACER_COMPACT_SIZE;
  const bool cut_by_window = scan.end == Scan::End::cut && available > window.size();
  if (is_padding && available == to_boundary) {
    move_tail(tail_ + available);
  } else if (scan.end == Scan::End::exhausted || (cut_by_window && scan.events > 0)) {
    move_tail(tail_ + used);
  } else {
    skip_damage(tail_);
  }
  return true;
}

Reader::Extent SubbufferReader::find_unread() {
  const uint64_t head = load_acquire(ring_.control->head);
  const uint64_t deadline = ring_.clock() + writer_timeout;
  uint64_t end = whole_below(head);
  while (awaits_writer() && ring_.clock() < deadline) {
    sleep_ns(100 * microsecond);
    end = whole_below(head);
  }
  const uint64_t size = ring_size(ring_.geometry);
  const uint64_t start =
      head - tail_ <= size ? tail_ : subbuffer_of(head) + ring_.geometry.subbuffer_size - size;
  if (end - start > size) end = start;
  return {start, end, end};
}

bool SubbufferReader::is_overwritten(uint64_t position) const {
  return subbuffer_of(load_acquire(ring_.control->head)) - subbuffer_of(position) >=
         ring_size(ring_.geometry);
}

// A copy holds only whole records, whoever wrote them.
std::unique_ptr<Reader> SubbufferReader::make_clone(const RingView& copy,
                                                    uint64_t /*start*/) const {
  return std::make_unique<SubbufferReader>(copy);
}

}  // namespace tracer::ring
