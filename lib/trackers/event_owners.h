#pragma once

#include "lib/trackers/model.h"

namespace tracer::trackers {

// The thread of every event, for what selects or exports events. Records must come in order.
class EventOwners {
 public:
  explicit EventOwners(const trace::Trace& trace);

  // A switch is of the thread that leaves.
  ThreadId add(const ctf::Record& record, ctf::Reader& reader) {
    owner_ = no_thread;
    model.add(record, reader);
    return owner_;
  }

  Model model;

 private:
  ThreadId owner_ = no_thread;
};

}  // namespace tracer::trackers
