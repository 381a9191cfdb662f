#pragma once

#include "lib/base/fd.h"
#include "lib/trace/trace.h"

namespace tracer::store {

// Where a trace's index lies: hidden in its folder, or else in the user's cache.
class IndexPlace {
 public:
  explicit IndexPlace(const std::string& trace_folder);

  // Empty if the user has none there. Nobody else's is trusted.
  [[nodiscard]] Fd open() const;
  // A file without a name yet. Empty if there is no place with so much room.
  Fd create(uint64_t room);
  // Replaces the old one at once, so a reader has one or the other. A failure costs only time.
  void publish(int file) const;

 private:
  std::string beside_;  // empty unless the folder is the user's to write
  std::string cached_;
  std::string chosen_;
};

bool has_changed_since(const std::string& path, uint64_t wall_ns);

// It changes if this program does, or a file of the trace, or one of `others`.
std::string fingerprint(const trace::Trace& trace, const std::vector<std::string>& others);

}  // namespace tracer::store
