#pragma once

#include <deque>
#include <functional>

#include "lib/protocol/model.h"
#include "sessiond/common/rollback.h"
#include "sessiond/output/earlier_runs.h"

namespace tracer::sessiond {

// The folders of a session's chunks. The current chunk is OUTPUT/ust and OUTPUT/kernel. It moves
// to OUTPUT/closing-N while it is completed, and then to OUTPUT/archives/BEGIN-END-N in one step,
// so whatever appears there is whole.
class Chunks {
 public:
  // Notes the time, unless the current chunk has one.
  void begin();

  // Makes the place to which the current chunk's traces move.
  [[nodiscard]] Folder begin_closing(const Folder& output) const;

  // Moves one trace there, and returns the empty folder that takes its place.
  static Folder set_aside(const Folder& output, const Folder& closing, const std::string& trace,
                          Rollback& rollback);
  ChunkInfo archive(const Folder& output, const Folder& closing);
  static void discard(const Folder& output, const Folder& closing);
  // The next begin() counts.
  void forget_beginning() { began_.clear(); }

  // Makes what the series' earlier runs left count as the oldest chunks. Only the first call does
  // anything, and only if there is a series.
  void adopt_earlier_runs(const Folder& output, const std::string& series,
                          const std::string& session);
  // Deletes the oldest until the rest fit, but never the newest. 0 keeps all.
  void retain(const Folder& output, uint64_t size);

  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] bool has_marked() const { return earlier_.has_value(); }
  [[nodiscard]] bool has_begun() const { return !began_.empty(); }
  [[nodiscard]] bool has_rotated() const { return number_ != 0; }
  [[nodiscard]] ChunksStatus status(const std::filesystem::path& output) const;

  static bool is_chunk_name(const std::string& name);
  static constexpr const char* archives = "archives";

 private:
  struct Archived {
    std::string name;
    uint64_t bytes;
  };

  [[nodiscard]] uint64_t archived_bytes() const;

  std::string began_;
  uint64_t number_ = 0;
  uint64_t deleted_ = 0;
  std::deque<Archived> archived_;
  std::optional<EarlierRuns> earlier_;
};

}  // namespace tracer::sessiond
