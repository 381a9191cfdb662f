#pragma once

#include <vector>

#include "lib/trackers/thread.h"

namespace tracer::output {

using trackers::State;

// One row of a timeline. Slices shorter than the resolution merge with their neighbours.
class Lane {
 public:
  struct Style {
    State state;
    uint64_t subject;  // what its label comes from

    bool operator==(const Style&) const = default;
  };
  struct Slice {
    uint64_t begin_ns;
    uint64_t end_ns;
    Style style;  // of merged ones, that of the majority if there is one
    uint64_t filled_ns;
    uint64_t count = 1;
  };

  // In order of time. Returns whether the lane grew.
  bool add(uint64_t begin_ns, uint64_t end_ns, Style style, uint64_t resolution_ns) {
    begin_ns = std::max(begin_ns, end());
    if (begin_ns >= end_ns) return false;
    const uint64_t length = end_ns - begin_ns;
    if (slices_.empty() || end_ns - slices_.back().begin_ns > resolution_ns) {
      slices_.push_back({begin_ns, end_ns, style, length});
      lead_ns_ = length;
      return true;
    }
    Slice& last = slices_.back();
    if (style == last.style) {
      lead_ns_ += length;
    } else if (length > lead_ns_) {
      lead_ns_ = length - lead_ns_;
      last.style = style;
    } else {
      lead_ns_ -= length;
    }
    last.end_ns = end_ns;
    last.filled_ns += length;
    ++last.count;
    return false;
  }

  [[nodiscard]] uint64_t end() const { return slices_.empty() ? 0 : slices_.back().end_ns; }
  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }

 private:
  std::vector<Slice> slices_;
  uint64_t lead_ns_ = 0;  // of the last slice's style over its rivals
};

}  // namespace tracer::output
