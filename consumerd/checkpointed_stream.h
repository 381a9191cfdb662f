#pragma once

#include <memory>
#include <optional>
#include <span>

#include "consumerd/journal.h"

namespace tracer::consumerd {

// One stream through all the chunks of a trace, and the ring that feeds it, if one does.
// Writers get a batch's room back only when a checkpoint says that it is in the files.
class CheckpointedStream {
 public:
  // Goes on from the journal's checkpoint, if there is one.
  CheckpointedStream(std::unique_ptr<ring::Reader> reader, Stream::Options options,
                     std::shared_ptr<TraceOutput> chunk, Journal& journal, uint32_t slot,
                     uint64_t created);
  CheckpointedStream(const CheckpointedStream&) = delete;
  CheckpointedStream& operator=(const CheckpointedStream&) = delete;

  // False if a consumer died during a rotation, after this stream's turn. It then rests until the
  // rotation is asked for again.
  [[nodiscard]] bool is_open() const { return stream_ != nullptr; }
  [[nodiscard]] ring::Reader& reader() const { return *reader_; }
  [[nodiscard]] Totals totals() const;
  [[nodiscard]] uint64_t last_time() const { return latest_.stream.last_time; }

  // Moves one batch. False if it was the last of the reader's pass.
  bool advance(std::span<char> window);
  bool try_write(const ring::Batch& batch);
  void record_losses(bool is_final);
  void record_unplaced(uint64_t events, uint64_t time);
  [[nodiscard]] uint64_t unrecorded_events() const {
    return is_open() ? stream_->unrecorded_events() : 0;
  }
  void switch_chunk(std::shared_ptr<TraceOutput> next, bool forgets_totals);

 private:
  void open(std::shared_ptr<TraceOutput> chunk);
  void skip_written(ring::Batch& batch);
  void save();

  const std::unique_ptr<ring::Reader> reader_;
  const Stream::Options options_;
  Journal& journal_;
  const uint32_t slot_;
  Checkpoint latest_;
  std::optional<uint64_t> batch_time_;  // while one is being written
  std::unique_ptr<Stream> stream_;
};

}  // namespace tracer::consumerd
