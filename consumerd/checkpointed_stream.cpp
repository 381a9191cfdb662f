#include "consumerd/checkpointed_stream.h"

#include <memory>
#include <span>
#include <utility>

namespace tracer::consumerd {

CheckpointedStream::CheckpointedStream(std::unique_ptr<ring::Reader> reader,
                                       Stream::Options options, std::shared_ptr<TraceOutput> chunk,
                                       Journal& journal, uint32_t slot, uint64_t created)
    : reader_(std::move(reader)), options_(std::move(options)), journal_(journal), slot_(slot) {
  if (const auto saved = journal.load(slot)) {
    latest_ = *saved;
    if (reader_) reader_->resume(latest_.reader);
  } else {
    latest_.chunk = chunk->number();
    latest_.stream.last_time = created;
    if (reader_) latest_.reader = reader_->cursor();
  }
  if (reader_) reader_->hold_tail();
  if (latest_.chunk <= chunk->number()) open(std::move(chunk));
}

void CheckpointedStream::open(std::shared_ptr<TraceOutput> chunk) {
  const bool resumes = chunk->resumes();
  stream_ = std::make_unique<Stream>(std::move(chunk), options_, latest_.stream.last_time);
  if (resumes) stream_->resume(latest_.stream);
  // The oldest file is about to be replaced, and may be the one that the checkpoint lies in.
  stream_->before_new_file([this](uint64_t written) {
    Checkpoint split = latest_;
    split.stream = stream_->position();
    if (batch_time_) {
      split.split_time = batch_time_;
      split.split_bytes += written;
    }
    journal_.save(slot_, split);
  });
}

Totals CheckpointedStream::totals() const {
  Totals totals = latest_.earlier_chunks;
  totals += latest_.stream.totals;
  return totals;
}

// Reading again gives the same bytes, unless writers have overwritten them since.
void CheckpointedStream::skip_written(ring::Batch& batch) {
  if (!latest_.split_time || batch.events == 0) return;
  if (batch.first_time == *latest_.split_time) {
    take_front(batch, *options_.shapes->table(), latest_.split_bytes);
  } else {
    latest_.split_bytes = 0;
  }
}

bool CheckpointedStream::advance(std::span<char> window) {
  ring::Batch batch;
  const bool has_more = reader_->read(window, batch);
  const bool has_events = batch.events != 0;
  if (has_events) batch_time_ = batch.first_time;
  skip_written(batch);
  stream_->write(batch);
  batch_time_.reset();
  if (has_events) {
    latest_.split_time.reset();
    latest_.split_bytes = 0;
  }
  latest_.reader = reader_->cursor();
  save();
  reader_->release_tail();
  return has_more;
}

bool CheckpointedStream::try_write(const ring::Batch& batch) {
  if (!is_open()) return false;
  const bool is_written = stream_->try_write(batch);
  save();
  return is_written;
}

void CheckpointedStream::record_losses(bool is_final) {
  if (!is_open()) return;
  stream_->record_losses(is_final);
  save();
}

void CheckpointedStream::record_unplaced(uint64_t events, uint64_t time) {
  if (!is_open()) return;
  stream_->record_unplaced(events, time);
  save();
}

void CheckpointedStream::switch_chunk(std::shared_ptr<TraceOutput> next, bool forgets_totals) {
  if (is_open()) {
    latest_.earlier_chunks = forgets_totals ? Totals() : totals();
    latest_.chunk = next->number();
    latest_.stream = {.last_time = latest_.stream.last_time};
    journal_.save(slot_, latest_);
  }
  open(std::move(next));
}

void CheckpointedStream::save() {
  latest_.stream = stream_->position();
  journal_.save(slot_, latest_);
}

}  // namespace tracer::consumerd
