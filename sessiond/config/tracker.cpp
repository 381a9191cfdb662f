#include "sessiond/config/tracker.h"

#include "lib/base/error.h"

namespace tracer::sessiond {

void Tracker::track(const TrackerSpec& change) {
  if (change.all) *this = {};
  for (const uint64_t value : change.values) {
    if (all_ && listed_.erase(value) != 0) continue;
    if (all_) listed_.clear();
    all_ = false;
    listed_.insert(value);
  }
}

void Tracker::untrack(const TrackerSpec& change) {
  if (change.all) {
    all_ = false;
    listed_.clear();
    return;
  }
  for (const uint64_t value : std::set(change.values.begin(), change.values.end())) {
    if (all_) {
      listed_.insert(value);
    } else if (listed_.erase(value) == 0) {
      fail("{} {} is not tracked; 'tracer status' lists what is", change.attribute, value);
    }
  }
}

}  // namespace tracer::sessiond
