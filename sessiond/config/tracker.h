#pragma once

#include <set>

#include "lib/protocol/model.h"

namespace tracer::sessiond {

// The values of one process attribute that may record: those listed, or all but those listed.
class Tracker {
 public:
  // As in LTTng, tracking a value while all are tracked narrows the tracker to that value.
  void track(const TrackerSpec& change);
  void untrack(const TrackerSpec& change);

  // A process in a container has an inner and an outer id, and either one names it.
  [[nodiscard]] bool allows(uint64_t inner, uint64_t outer) const {
    return all_ != (listed_.contains(inner) || listed_.contains(outer));
  }
  [[nodiscard]] bool restricts() const { return !all_ || !listed_.empty(); }
  [[nodiscard]] bool allows_unlisted() const { return all_; }
  [[nodiscard]] TrackerSpec spec(Domain domain, const std::string& attribute) const {
    return {domain, attribute, all_, {listed_.begin(), listed_.end()}};
  }

  bool operator==(const Tracker&) const = default;

 private:
  bool all_ = true;
  std::set<uint64_t> listed_;
};

}  // namespace tracer::sessiond
