#pragma once

#include "sessiond/output/chunks.h"
#include "sessiond/session/recorder.h"

namespace tracer::sessiond {

// Ends one chunk of a session's traces and begins the next, on demand or by the schedule.
class Rotation {
 public:
  explicit Rotation(Recorder& recorder) : recorder_(recorder) {}

  void note_start();
  command::Archive rotate();
  // Drops the chunk, and what is kept for snapshots.
  void clear();
  void schedule(const command::ScheduleRotation& request);
  // How long until the schedule wants a rotation; 0 for now. If it is waiting for the chunk to
  // grow, `alarm` will be signalled.
  [[nodiscard]] uint64_t time_left(const SharedFd& alarm) const;
  void postpone(const std::string& reason);
  // After the traces are closed. A session that has rotated archives its last chunk.
  std::optional<command::Archive> finish(SessionStatus& status);

  [[nodiscard]] command::Backlog backlog() const;
  [[nodiscard]] ChunksStatus status() const;
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  [[nodiscard]] const std::string& name() const { return recorder_.origin().session; }
  void require_chunks() const;
  ChunkInfo switch_chunk(bool clears);
  ChunkInfo switch_folders(bool clears, bool& has_switched);
  void apply_retention(bool counts_current = false);

  Recorder& recorder_;
  Chunks chunks_;
  uint64_t timer_started_ = 0;
  uint64_t postponed_until_ = 0;
  std::string problem_;
};

}  // namespace tracer::sessiond
