#include "lib/ring/atomic_reader.h"

#include "lib/base/time.h"
#include "lib/ring/frame.h"

namespace tracer::ring {
namespace {

// A writer that was only preempted loses its event if it is given up, so the reader waits long
// unless the wait would cost other events.
constexpr uint64_t commit_timeout = 2 * second;
constexpr uint64_t commit_timeout_when_filling = 20 * millisecond;

}  // namespace

Reader::Cursor AtomicReader::cursor() const {
  Cursor cursor = Reader::cursor();
  cursor.next_count = next_count_;
  return cursor;
}

void AtomicReader::resume(const Cursor& cursor) {
  Reader::resume(cursor);
  next_count_ = cursor.next_count;
}

uint64_t AtomicReader::backlog() const {
  const auto distance = claim_distance(load_relaxed(ring_.control->head), tail_);
  return std::min<uint64_t>(distance, ring_size(ring_.geometry));
}

bool AtomicReader::has_full_subbuffer() const {
  const uint64_t size = ring_.geometry.subbuffer_size;
  return !awaits_writer() && tail_ % size + backlog() >= size;
}

void AtomicReader::begin_pass(Reach reach) {
  const bool has_work = reach != Reach::full_subbuffers || has_full_subbuffer() || awaits_writer();
  end_claim_ = load_acquire(ring_.control->head);
  const uint64_t now = read_clock();
  const auto distance = static_cast<uint64_t>(claim_distance(end_claim_, tail_));
  end_ = tail_ + distance;
  if (!is_plausible(distance, now)) {
    ++damaged_regions_;
    next_count_.reset();
    move_tail(end_);
  }
  observe_counters(reach, now);
  if (!has_work) end_ = tail_;
}

AtomicReader::Found AtomicReader::copy_frame(uint64_t position, std::span<char> room,
                                             tracer_frame& frame) const {
  const auto* words = reinterpret_cast<const uint64_t*>(ring_.data);
  const uint64_t mask = ring_size(ring_.geometry) / frame_unit - 1;
  uint64_t next = position / frame_unit;
  frame.seal = load_acquire(words[next++ & mask]);
  frame.claim = load_relaxed(words[next++ & mask]);
  frame.lost = load_relaxed(words[next++ & mask]);
  const auto size = static_cast<uint32_t>(frame.seal);
  if (claim_distance(frame.claim, position) != 0 || size < TRACER_EXTENDED_SIZE ||
      size > TRACER_EXTENDED_SIZE + TRACER_MAX_EVENT_SIZE || frame_size(size) > end_ - position) {
    return Found::nothing;
  }
  if (round_up(size, frame_unit) > room.size()) return Found::no_room;
  Checksum checksum;
  checksum.add(frame.claim);
  checksum.add(frame.lost);
  for (size_t at = 0; at < size; at += frame_unit) {
    const uint64_t word = load_relaxed(words[next++ & mask]);
    checksum.add(word);
    store_unaligned(&room[at], word);
  }
  return checksum.seal(size) == frame.seal ? Found::frame : Found::nothing;
}

void AtomicReader::count_missing(uint64_t claim, Batch& batch) {
  if (next_count_) batch.lost_events += (claim - *next_count_) & claim_count_mask;
  next_count_ = claim;
}

// Checks the record and gives it the shortest header. Returns its new size.
size_t AtomicReader::adopt(const tracer_frame& frame, const ShapeTable& shapes, char* record,
                           Batch& batch) {
  count_missing(frame.claim, batch);
  next_count_ = frame.claim + 1;
  batch.lost_events += lost_.take_until(frame.lost);

  const std::string_view whole(record, static_cast<uint32_t>(frame.seal));
  const RecordHeader written = decode_header(whole, last_time_);
  // A writer may have read the clock on another CPU than its neighbour.
  const uint64_t time = std::max(written.time, last_time_);
  const std::string_view body = whole.substr(TRACER_EXTENDED_SIZE);
  if (written.size != TRACER_EXTENDED_SIZE || time > latest_time_ ||
      shapes.measure(written.id, body) != body.size()) {
    ++damaged_regions_;
    ++batch.lost_events;
    return 0;
  }
  const size_t header =
      encode_header(record, written.id, time, time - last_time_ < compact_time_range);
  std::memmove(record + header, body.data(), body.size());
  if (batch.events++ == 0) batch.first_time = time;
  batch.last_time = last_time_ = time;
  return header + body.size();
}

bool AtomicReader::skip_overwritten(Batch& batch) {
  if (ring_.geometry.overwrite == 0) return false;
  const uint64_t size = ring_size(ring_.geometry);
  const auto ahead =
      static_cast<uint64_t>(claim_distance(load_acquire(ring_.control->head), tail_));
  if (ahead <= size) return false;
  const uint64_t subbuffer = ring_.geometry.subbuffer_size;
  const uint64_t skipped = std::min(round_up(ahead - size, subbuffer), end_ - tail_);
  batch.lost_packets += round_up(skipped, subbuffer) / subbuffer;
  next_count_.reset();
  move_tail(tail_ + skipped);
  return true;
}

bool AtomicReader::gives_up_waiting() {
  if (reach_ == Reach::everything) return true;
  if (static_cast<int64_t>(stuck_end_ - tail_) <= 0) {
    stuck_since_ = passed_at_;
    stuck_end_ = end_;
  }
  const bool filling = !is_blocking_ && backlog() > ring_size(ring_.geometry) / 2;
  if (passed_at_ - stuck_since_ >= (filling ? commit_timeout_when_filling : commit_timeout))
    return true;
  stuck_at_ = tail_;
  return false;
}

// The next whole frame, or the end of the pass.
uint64_t AtomicReader::find_frame(uint64_t position, std::span<char> room) const {
  const uint64_t lap_end = position + ring_size(ring_.geometry);
  tracer_frame frame{};
  while (position != end_ && copy_frame(position, room, frame) == Found::nothing) {
    position = position == lap_end ? end_ : position + frame_unit;
  }
  return position;
}

// Whether the writer of the frame at the tail has finished since the ring was copied.
bool AtomicReader::repair_copy(uint64_t hole_end, std::span<char> room) {
  for (tracer_frame frame{};; sleep_ns(millisecond)) {
    copy_again(tail_, hole_end);
    if (copy_frame(tail_, room, frame) == Found::frame) return true;
    if (hole_end == end_ || has_waited_for_writers()) return false;
  }
}

bool AtomicReader::read(std::span<char> window, Batch& batch) {
  if (tail_ == end_) return finish_pass(batch);
  if (skip_overwritten(batch)) return true;

  const auto shapes = ring_.shapes->table();
  size_t filled = 0;
  uint64_t position = tail_;
  tracer_frame frame{};
  Found found = Found::frame;
  while (position != end_ &&
         (found = copy_frame(position, window.subspan(filled), frame)) == Found::frame) {
    filled += adopt(frame, *shapes, &window[filled], batch);
    position += frame_size(static_cast<uint32_t>(frame.seal));
  }
  batch.records = {window.data(), filled};

  if (found == Found::nothing && position == tail_) {
    if (skip_overwritten(batch)) return true;
    // After an overwrite the tail is rarely at a frame's start, and there is nobody to wait for.
    if (next_count_ && !gives_up_waiting()) return finish_pass(batch);
    position = find_frame(position, window);
    if (is_frozen() && next_count_ && repair_copy(position, window)) return true;
    // At the end of a copy, an unfinished frame is one that came too late for it.
    if (position == end_ && !is_frozen()) count_missing(end_claim_, batch);
  }
  move_tail(position);
  return true;
}

Reader::Extent AtomicReader::find_unread() {
  const uint64_t head = load_acquire(ring_.control->head);
  const auto distance = static_cast<uint64_t>(claim_distance(head, tail_));
  const uint64_t end = tail_ + distance;
  return {end - std::min(distance, ring_size(ring_.geometry)), end, head};
}

bool AtomicReader::is_overwritten(uint64_t position) const {
  return static_cast<uint64_t>(claim_distance(load_acquire(ring_.control->head), position)) >
         ring_size(ring_.geometry);
}

std::unique_ptr<Reader> AtomicReader::make_clone(const RingView& copy, uint64_t start) const {
  auto clone = std::make_unique<AtomicReader>(copy);
  clone->next_count_ = start == tail_ ? next_count_ : std::nullopt;
  return clone;
}

}  // namespace tracer::ring
