#include "sessiond/kernel/bpf/maps.h"

#include <bpf/bpf.h>

#include "lib/base/error.h"
#include "lib/base/units.h"
#include "lib/ring/kernel_reader.h"
#include "lib/ring/ring_file.h"
#include "sessiond/kernel/system/cpu_hotplug.h"

namespace tracer::sessiond::bpf {
namespace {

Fd create_map(bpf_map_type type, const char* name, uint32_t key_size, uint32_t value_size,
              uint32_t count, uint32_t flags, int inner = 0) {
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = flags;
  options.inner_map_fd = inner;
  Fd map(bpf_map_create(type, name, key_size, value_size, count, &options));
  if (!map && errno == E2BIG && value_size > 4 * mebibyte) {
    fail(
        "before Linux 6.0, eBPF allows under 4 MiB of buffers a CPU; use --subbuf-size 256k with "
        "at most 8 sub-buffers, or a newer kernel");
  }
  if (!map) {
    fail_errno("the kernel refuses {} for {}", format_size(uint64_t{value_size} * count), name);
  }
  return map;
}

Fd create_rings(const ring::Geometry& geometry, uint32_t count) {
  return create_array("tracer_rings", ring::kernel_ring_stride(geometry), count, BPF_F_MMAPABLE);
}

// Returns their number instead, if the CPU has no ring.
uint64_t move_early_events(Rings& rings, uint32_t cpu) {
  if (!rings.early) return 0;
  const uint64_t count =
      __atomic_exchange_n(&rings.early->at<uint64_t>(cpu * sizeof count), 0, __ATOMIC_RELAXED);
  if (count == 0 || !rings.late_rings.contains(cpu)) return count;
  const SharedMapping control(rings.late_rings.at(cpu).get(), sizeof(tracer_ring_control));
  __atomic_fetch_add(&control.at<tracer_ring_control>(0).lost, count, __ATOMIC_RELEASE);
  return 0;
}

}  // namespace

Fd create_array(const char* name, uint32_t element_size, uint32_t count, uint32_t flags) {
  return create_map(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), element_size, count, flags);
}

Fd create_hash(const char* name, uint32_t key_size, uint32_t capacity, uint32_t value_size) {
  return create_map(BPF_MAP_TYPE_HASH, name, key_size, value_size, capacity, 0);
}

Fd create_program_array(const char* name) {
  return create_map(BPF_MAP_TYPE_PROG_ARRAY, name, sizeof(uint32_t), sizeof(uint32_t), 1, 0);
}

SharedArray::SharedArray(const char* name, uint32_t element_size, uint32_t count)
    : fd_(create_array(name, element_size, count, BPF_F_MMAPABLE)),
      mapping_(fd_.get(), size_t{element_size} * count) {}

Rings::Rings(const ring::Geometry& shape, bool wakes_consumer)
    : geometry{kernel::online_cpus().back() + 1, shape.subbuffer_count, shape.subbuffer_size,
               shape.overwrite},
      wakes(wakes_consumer),
      data(create_rings(geometry, geometry.cpu_count)),
      doorbell(create_map(BPF_MAP_TYPE_RINGBUF, "tracer_doorbell", 0, 0, getpagesize(), 0)),
      scratch_cpus(std::min(shape.cpu_count, std::max(2 * geometry.cpu_count, 8U))),
      scratch(create_array("tracer_scratch", scratch_size, scratch_cpus * scratch_count)) {
  if (geometry.cpu_count == shape.cpu_count) return;
  late = create_map(BPF_MAP_TYPE_ARRAY_OF_MAPS, "tracer_late", sizeof(uint32_t), sizeof(uint32_t),
                    shape.cpu_count, 0, create_rings(geometry, 1).get());
  early.emplace("tracer_early", sizeof(uint64_t), shape.cpu_count);
}

const Fd* Rings::add_late_ring(uint32_t cpu) {
  if (cpu < geometry.cpu_count || late_rings.contains(cpu)) return nullptr;
  Fd ring = create_rings(geometry, 1);
  const int fd = ring.get();
  if (bpf_map_update_elem(late.get(), &cpu, &fd, BPF_ANY) != 0)
    fail_errno("the kernel refuses a ring");
  const Fd& added = late_rings[cpu] = std::move(ring);
  move_early_events(*this, cpu);
  return &added;
}

uint64_t Rings::settle_early_events() {
  uint64_t without_ring = 0;
  for (uint32_t cpu = geometry.cpu_count; cpu < ring::possible_cpus(); ++cpu)
    without_ring += move_early_events(*this, cpu);
  return without_ring;
}

}  // namespace tracer::sessiond::bpf
