#include "consumerd/kernel_rings.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#include "lib/base/file.h"
#include "lib/base/trace_clock.h"

namespace tracer::consumerd {

KernelRings::KernelRings(Fd rings, Fd bpf_doorbell, const ring::Geometry& geometry,
                         uint32_t first_cpu)
    : geometry_(geometry),
      first_cpu_(first_cpu),
      rings_(rings.get(), geometry.cpu_count * ring::kernel_ring_stride(geometry)),
      interruption_(create_eventfd()) {
  if (bpf_doorbell) {
    heard_.emplace(bpf_doorbell.get(), getpagesize());
    rung_.emplace(bpf_doorbell.get(), getpagesize(), getpagesize(), SharedMapping::Access::read);
  }
  doorbell_ = std::move(bpf_doorbell ? bpf_doorbell : rings);
}

tracer_kernel_control& KernelRings::control(uint32_t cpu) const {
  return rings_.at<tracer_kernel_control>(cpu * ring::kernel_ring_stride(geometry_));
}

bool KernelRings::is_used(uint32_t ring) const {
  return (load_relaxed(control(ring).ring.head) | load_relaxed(control(ring).ring.lost)) != 0;
}

// The module has a ring for each CPU that has been online.
uint64_t KernelRings::memory_bytes() const {
  uint64_t used = 0;
  for (uint32_t ring = 0; ring < ring_count(); ++ring) used += is_used(ring) ? 1 : 0;
  const uint64_t count = heard_ ? ring_count() : std::max<uint64_t>(used, get_nprocs());
  return count * ring::kernel_ring_stride(geometry_);
}

RingSource::Ring KernelRings::open(uint32_t ring, const ring::SharedShapes& shapes,
                                   uint64_t created) {
  const char* data = reinterpret_cast<const char*>(&control(ring)) + TRACER_KERNEL_DATA_OFFSET;
  return {std::make_unique<ring::KernelReader>(
              ring::RingView{geometry_, &control(ring).ring, data, &shapes, trace_time, created}),
          "_" + std::to_string(first_cpu_ + ring), first_cpu_ + ring};
}

void KernelRings::prepare_to_sleep() {
  eventfd_t ignored = 0;
  eventfd_read(interruption_.get(), &ignored);
  if (heard_ && rung_) {
    __atomic_store_n(&heard_->at<unsigned long>(0), load_acquire(rung_->at<unsigned long>(0)),
                     __ATOMIC_SEQ_CST);
  } else {
    eventfd_read(doorbell_.get(), &ignored);
  }
}

void KernelRings::sleep(uint64_t timeout_ns) {
  std::array<pollfd, 2> watched{{{doorbell_.get(), POLLIN, 0}, {interruption_.get(), POLLIN, 0}}};
  const timespec timeout = to_timespec(timeout_ns);
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

void KernelRings::wake() { eventfd_write(interruption_.get(), 1); }

}  // namespace tracer::consumerd
