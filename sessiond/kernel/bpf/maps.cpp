#include "sessiond/kernel/bpf/maps.h"

#include <bpf/bpf.h>

#include "lib/base/error.h"
#include "lib/base/units.h"
#include "lib/ring/kernel_reader.h"

namespace tracer::sessiond::bpf {
namespace {

Fd create_map(bpf_map_type type, const char* name, uint32_t key_size, uint32_t value_size,
              uint32_t count, uint32_t flags) {
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = flags;
  Fd map(bpf_map_create(type, name, key_size, value_size, count, &options));
  if (!map) {
    fail_errno("the kernel refuses {} for {}", format_size(uint64_t{value_size} * count), name);
  }
  return map;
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
    : geometry(shape),
      wakes(wakes_consumer),
      data(create_array("tracer_rings", ring::kernel_ring_stride(shape), shape.cpu_count,
                        BPF_F_MMAPABLE)),
      doorbell(create_map(BPF_MAP_TYPE_RINGBUF, "tracer_doorbell", 0, 0, getpagesize(), 0)),
      scratch(create_array("tracer_scratch", scratch_size, shape.cpu_count * scratch_count)) {}

}  // namespace tracer::sessiond::bpf
