#pragma once

#include <unistd.h>

#include <array>
#include <optional>

#include "consumerd/stream.h"
#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/shared_mapping.h"
#include "lib/protocol/consumer_memory.h"

namespace tracer::consumerd {

// A moment at which a ring and its files agreed. The ring keeps all that lies after it, so a
// consumer that takes over cuts the files back to it and reads on.
struct Checkpoint {
  uint64_t chunk = 0;
  ring::Reader::Cursor reader = {};
  // Set if the batch at the cursor was split over files: its time, and how much of it is written.
  std::optional<uint64_t> split_time = {};
  uint64_t split_bytes = 0;
  Stream::Position stream = {};
  Totals earlier_chunks = {};
};

// The latest checkpoint of each of a set of rings, in memory that the session daemon keeps for the
// next consumer. No application can reach it.
class Journal {
 public:
  Journal(const Fd& file, uint32_t rings) : mapping_(sized(file, rings), offset_of(rings)) {}

  [[nodiscard]] consumer::RingSwitch& ring_switch() const {
    return mapping_.at<consumer::RingSwitch>(0);
  }

  [[nodiscard]] std::optional<Checkpoint> load(uint32_t ring) const {
    const Slot& slot = slot_of(ring);
    return slot.saves == 0 ? std::nullopt : std::optional(slot.copies[slot.saves % 2]);
  }

  // Killed at any instruction, this leaves the old one or the new.
  void save(uint32_t ring, const Checkpoint& checkpoint) {
    Slot& slot = slot_of(ring);
    slot.copies[(slot.saves + 1) % 2] = checkpoint;
    store_release(slot.saves, slot.saves + 1);
  }

 private:
  static_assert(std::is_trivially_copyable_v<Checkpoint>);
  struct Slot {
    uint64_t saves;
    std::array<Checkpoint, 2> copies;
  };

  static size_t offset_of(uint32_t ring) {
    return consumer::RingSwitch::reserved_size + ring * sizeof(Slot);
  }

  static int sized(const Fd& file, uint32_t rings) {
    if (ftruncate(file.get(), static_cast<off_t>(offset_of(rings))) != 0) {
      fail_errno("cannot size the consumer daemon's journal");
    }
    return file.get();
  }
  [[nodiscard]] Slot& slot_of(uint32_t ring) const { return mapping_.at<Slot>(offset_of(ring)); }

  SharedMapping mapping_;
};

}  // namespace tracer::consumerd
