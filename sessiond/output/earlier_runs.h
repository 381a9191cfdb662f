#pragma once

#include <deque>

#include "sessiond/output/folder.h"

namespace tracer::sessiond {

// What a session left beside its output when it ran before, as before a reboot. Only a folder that
// was marked as a run of the same series counts, and only while it keeps its name and no session
// writes to it.
class EarlierRuns {
 public:
  // Also marks `output`.
  EarlierRuns(const Folder& output, const std::string& series, const std::string& session);

  // Takes the mark from a run that has left nothing else.
  static void unmark_if_empty(const Folder& output);

  [[nodiscard]] size_t count() const { return pieces_.size(); }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  void delete_oldest(const Folder& output);

 private:
  // An archived chunk, or all that a run had not archived.
  struct Piece {
    int64_t modified_ns;
    std::string run;
    std::string chunk;  // empty for the latter
    uint64_t bytes;
  };

  void add_pieces(const Folder& run);

  std::deque<Piece> pieces_;  // the oldest first
  uint64_t bytes_ = 0;
};

}  // namespace tracer::sessiond
