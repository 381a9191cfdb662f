#include "lib/ring/kernel_reader.h"

namespace tracer::ring {

bool KernelReader::has_full_subbuffer() const {
  return !awaits_writer_ && SubbufferReader::has_full_subbuffer();
}

// In the lap of that position. More than a sub-buffer if writers have since lapped it.
uint64_t KernelReader::committed_in(uint64_t subbuffer) const {
  const auto& commits = reinterpret_cast<const tracer_kernel_control*>(ring_.control)->commits;
  const uint64_t size = ring_.geometry.subbuffer_size;
  const uint64_t count = ring_.geometry.subbuffer_count;
  return load_acquire(commits[subbuffer / size % count]) - subbuffer / size / count * size;
}

uint64_t KernelReader::whole_below(uint64_t wanted) {
  const uint64_t size = ring_.geometry.subbuffer_size;
  const uint64_t lap = ring_size(ring_.geometry);
  awaits_writer_ = true;
  // No writer enters a sub-buffer before its last lap is whole, so older ones need no look.
  uint64_t subbuffer = subbuffer_of(wanted > tail_ + lap ? wanted - lap : tail_);
  for (; subbuffer != subbuffer_of(wanted); subbuffer += size) {
    if (committed_in(subbuffer) < size) return std::max(subbuffer, tail_);
  }
  // The count is read first. If the head then equals it, nothing was reserved and unfinished.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const uint64_t committed = committed_in(subbuffer);
    if (wanted == subbuffer || committed >= size ||
        subbuffer + committed == load_acquire(ring_.control->head)) {
      awaits_writer_ = false;
      return wanted;
    }
  }
  return std::max(subbuffer, tail_);
}

bool set_kernel_rings_active(char* rings, const Geometry& geometry, bool active) {
  bool was_active = false;
  for (uint32_t cpu = 0; cpu < geometry.cpu_count; ++cpu) {
    auto* control =
        reinterpret_cast<tracer_kernel_control*>(rings + cpu * kernel_ring_stride(geometry));
    was_active = __atomic_exchange_n(&control->active, active ? 1 : 0, __ATOMIC_SEQ_CST) != 0;
  }
  return was_active;
}

}  // namespace tracer::ring
