#pragma once

#include <optional>

#include "consumerd/ring_source.h"
#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/ring/kernel_reader.h"

namespace tracer::consumerd {

// The rings that the kernel writes. The module's descriptor is its own doorbell. Those of eBPF
// programs are an array map, and their doorbell is a BPF ring buffer whose records say nothing but
// that a sub-buffer was closed.
class KernelRings final : public RingSource {
 public:
  KernelRings(Fd rings, Fd bpf_doorbell, const ring::Geometry& geometry, uint32_t first_cpu);

  [[nodiscard]] uint32_t ring_count() const override { return geometry_.cpu_count; }
  [[nodiscard]] bool is_used(uint32_t ring) const override;
  [[nodiscard]] Ring open(uint32_t ring, const ring::SharedShapes& shapes,
                          uint64_t created) override;
  [[nodiscard]] const ring::Control& counters(uint32_t ring) const override {
    return control(ring).ring;
  }
  [[nodiscard]] ring::Fill fill(uint32_t ring) const override {
    return ring::subbuffer_fill(counters(ring), geometry_);
  }
  [[nodiscard]] uint64_t memory_bytes() const override;
  [[nodiscard]] bool is_active() const override { return load_acquire(control(0).active) != 0; }
  bool set_active(bool active) override {
    return ring::set_kernel_rings_active(&rings_.at<char>(0), geometry_, active);
  }
  void prepare_to_sleep() override;
  void sleep(uint64_t timeout_ns) override;
  void cancel_sleep() override {}
  void wake() override;

 private:
  [[nodiscard]] tracer_kernel_control& control(uint32_t cpu) const;

  ring::Geometry geometry_;
  uint32_t first_cpu_;
  SharedMapping rings_;
  Fd doorbell_;
  Fd interruption_;
  std::optional<SharedMapping> heard_;  // a BPF doorbell's consumer position
  std::optional<SharedMapping> rung_;   // and its producer position
};

}  // namespace tracer::consumerd
