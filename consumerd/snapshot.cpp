#include "consumerd/snapshot.h"

#include <algorithm>
#include <deque>

#include "consumerd/state_stream.h"
#include "lib/base/error.h"
#include "lib/base/trace_clock.h"

namespace tracer::consumerd {
namespace {

constexpr uint64_t packet_overhead = sizeof(ctf::PacketHeader) + sizeof(ctf::IndexEntry);

// The checked records of one ring.
class Recording {
 public:
  // Frees the ring's copy, so that no more than one is in memory twice.
  Recording(HeldRings::Frozen ring, std::span<char> window)
      : stream_(std::move(ring.stream)), origin_(std::move(ring.origin)) {
    ring.reader->begin_pass(ring::Reach::everything);
    for (bool has_more = true; has_more;) {
      ring::Batch batch;
      has_more = ring.reader->read(window, batch);
      if (batch.events == 0 && batch.lost_events == 0 && batch.damaged_regions == 0) continue;
      batch.records = storage_.emplace_back(batch.records);
      // What has no time of its own is kept or dropped with the event before it.
      if (batch.events == 0) batch.first_time = batch.last_time = last_time_;
      last_time_ = batch.last_time;
      batches_.push_back(batch);
    }
    shapes_ = stream_.shapes->table();
  }

  // At least what write() would take on disk.
  [[nodiscard]] uint64_t size_from(uint64_t time) const {
    uint64_t size = 0;
    for_each_from(time, [&](const ring::Batch& batch) {
      if (size == 0) size = sizeof(ctf::IndexHeader) + packet_overhead;
      size += packet_overhead + batch.records.size();
    });
    return size;
  }

  // Of the first event that is not before `time`.
  [[nodiscard]] uint64_t first_time_from(uint64_t time) const {
    uint64_t first = UINT64_MAX;
    for_each_from(time, [&](const ring::Batch& batch) {
      if (batch.events != 0) first = std::min(first, batch.first_time);
    });
    return first;
  }

  void write(const std::shared_ptr<TraceOutput>& output, uint64_t time) {
    const uint64_t first_time = first_time_from(time);
    Stream stream(output, stream_, first_time == UINT64_MAX ? trace_time() : first_time);
    for_each_from(time, [&](const ring::Batch& batch) { stream.write(batch); });
    stream.record_losses();
    written_ = stream.totals();
  }

  void count_written() const { origin_->count_snapshot(written_); }

 private:
  template <typename Visit>
  void for_each_from(uint64_t time, Visit visit) const {
    for (ring::Batch batch : batches_) {
      if (batch.last_time < time) continue;
      if (batch.first_time < time) take_front(batch, *shapes_, SIZE_MAX, time - 1);
      visit(batch);
    }
  }

  Stream::Options stream_;
  std::shared_ptr<HeldRings> origin_;
  std::shared_ptr<const ring::ShapeTable> shapes_;
  std::deque<std::string> storage_;
  std::vector<ring::Batch> batches_;
  uint64_t last_time_ = 0;
  Totals written_;
};

struct Content {
  SnapshotPart part;
  std::deque<Recording> recordings;
};

bool ended_before(const consumer::StateRecord& record, uint64_t time) {
  return record.until != 0 && record.until < time;
}

uint64_t size_from(const std::deque<Content>& contents, uint64_t time) {
  uint64_t size = 0;
  for (const auto& [part, recordings] : contents) {
    size += part.metadata.size() + sizeof(ctf::IndexHeader) + packet_overhead;
    if (part.unplaced_events != 0) size += sizeof(ctf::IndexHeader) + 2 * packet_overhead;
    for (const consumer::StateRecord& record : part.state) {
      if (!ended_before(record, time)) size += TRACER_EXTENDED_SIZE + record.fields.size();
    }
    for (const Recording& recording : recordings) size += recording.size_from(time);
  }
  return size;
}

uint64_t earliest_that_fits(const std::deque<Content>& contents, uint64_t max_size) {
  if (max_size == 0 || size_from(contents, 0) <= max_size) return 0;
  uint64_t too_early = 0;
  uint64_t fits = trace_time() + second;
  if (const uint64_t least = size_from(contents, fits); least >= max_size) {
    fail(
        "a snapshot of at most {} has no room for events, since its metadata and state take {}; "
        "raise --max-size",
        format_size(max_size), format_size(least));
  }
  while (fits - too_early > 1) {
    const uint64_t middle = too_early + (fits - too_early) / 2;
    (size_from(contents, middle) <= max_size ? fits : too_early) = middle;
  }
  return fits;
}

// What was true before the first event is dated with it, or it would stretch the trace by months.
void write_state(const std::shared_ptr<TraceOutput>& output,
                 std::vector<consumer::StateRecord> records, uint64_t first_time) {
  std::erase_if(records, [&](const auto& record) { return ended_before(record, first_time); });
  for (consumer::StateRecord& record : records) record.since = std::max(record.since, first_time);
  std::ranges::stable_sort(records, {}, &consumer::StateRecord::since);
  Stream stream(output, state_stream_options(), first_time);
  write_state_records(stream, records);
}

}  // namespace

void write_snapshot(std::vector<SnapshotPart> parts, uint64_t max_size) {
  std::vector<char> window(ring::window_size);
  std::deque<Content> contents;
  for (SnapshotPart& part : parts) {
    Content& content = contents.emplace_back();
    content.part = std::move(part);
    for (HeldRings::Frozen& ring : content.part.rings) {
      content.recordings.emplace_back(std::move(ring), window);
    }
  }

  const uint64_t from = earliest_that_fits(contents, max_size);
  uint64_t first_time = UINT64_MAX;
  for (const Content& content : contents) {
    for (const Recording& recording : content.recordings) {
      first_time = std::min(first_time, recording.first_time_from(from));
    }
  }
  if (first_time == UINT64_MAX) first_time = trace_time();
  for (auto& [part, recordings] : contents) {
    const auto output =
        std::make_shared<TraceOutput>(std::move(part.sink), part.uuid, std::move(part.metadata));
    output->require_metadata();
    write_state(output, std::move(part.state), first_time);
    if (part.unplaced_events != 0) {
      Stream(output, loss_stream_options(), first_time)
          .record_unplaced(part.unplaced_events, trace_time());
    }
    for (Recording& recording : recordings) recording.write(output, from);
    if (!output->latest_error().empty()) fail("{}", output->latest_error());
  }
  // Only now, since a snapshot that fails is deleted.
  for (const Content& content : contents)
    std::ranges::for_each(content.recordings, &Recording::count_written);
}

}  // namespace tracer::consumerd
