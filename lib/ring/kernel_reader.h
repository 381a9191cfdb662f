#pragma once

#include <tracer/abi/kernel_ring.h>

#include "lib/ring/subbuffer_reader.h"

namespace tracer::ring {

constexpr uint64_t kernel_ring_stride(const Geometry& geometry) {
  return TRACER_KERNEL_DATA_OFFSET + ring_size(geometry) + TRACER_KERNEL_SLACK;
}

// Sets the flag of every CPU in a mapping of all rings, and returns what it was.
bool set_kernel_rings_active(char* rings, const Geometry& geometry, bool active);

// Reads a ring whose writers reserve first and commit later, in any order.
class KernelReader final : public SubbufferReader {
 public:
  using SubbufferReader::SubbufferReader;

  [[nodiscard]] bool has_full_subbuffer() const override;
  [[nodiscard]] bool awaits_writer() const override { return awaits_writer_; }

 private:
  uint64_t whole_below(uint64_t wanted) override;
  [[nodiscard]] uint64_t committed_in(uint64_t subbuffer) const;

  bool awaits_writer_ = false;
};

}  // namespace tracer::ring
