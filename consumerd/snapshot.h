#pragma once

#include "consumerd/held_rings.h"
#include "lib/protocol/consumer.h"

namespace tracer::consumerd {

// One trace of a snapshot, as it was frozen.
struct SnapshotPart {
  std::unique_ptr<sink::Sink> sink;
  ctf::Uuid uuid{};
  std::string metadata;
  std::vector<consumer::StateRecord> state;
  std::vector<HeldRings::Frozen> rings;
  uint64_t unplaced_events = 0;  // since the previous snapshot
};

// If `max_size` is not 0, every stream loses what lies before one moment: the earliest with which
// all files together fit. Throws if not even the metadata does, or if a write fails.
void write_snapshot(std::vector<SnapshotPart> parts, uint64_t max_size);

}  // namespace tracer::consumerd
