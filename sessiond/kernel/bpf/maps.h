#pragma once

#include <tracer/abi/module.h>

#include <map>
#include <optional>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/ring/layout.h"

namespace tracer::sessiond::bpf {

// An array that both programs and this daemon read and write.
class SharedArray {
 public:
  SharedArray(const char* name, uint32_t element_size, uint32_t count);

  [[nodiscard]] int fd() const { return fd_.get(); }
  template <typename T>
  [[nodiscard]] T& at(size_t offset) const {
    return mapping_.at<T>(offset);
  }

 private:
  Fd fd_;
  SharedMapping mapping_;
};

Fd create_array(const char* name, uint32_t element_size, uint32_t count, uint32_t flags = 0);
Fd create_hash(const char* name, uint32_t key_size, uint32_t capacity, uint32_t value_size = 1);
Fd create_program_array(const char* name);  // of one element

// One channel's rings, as <tracer/abi/kernel_ring.h> lays them out, and what writing them needs.
// An array's memory is all pinned at once. So `data` ends with the last CPU that is online now, and
// each later CPU gets an array of its own when it comes.
struct Rings {
  Rings(const ring::Geometry& shape, bool wakes_consumer);

  [[nodiscard]] bool may_have_late_cpus() const { return bool(late); }
  // Null if the CPU has a ring already.
  const Fd* add_late_ring(uint32_t cpu);
  // Moves the count of events that came before a ring into that ring. Returns those that have none.
  uint64_t settle_early_events();

  // A record whose size varies is put together in one of a few buffers a CPU. Each begins with a
  // word that says whether it is taken, and one for the cursor. Writers nest four deep, and where
  // they can be preempted, a few more may be under way.
  static constexpr uint32_t scratch_count = 8;
  static constexpr uint32_t scratch_header = 16;
  static constexpr uint32_t max_record_size = TRACER_KERNEL_MAX_RECORD;
  static constexpr uint32_t scratch_size = 28 << 10U;

  ring::Geometry geometry;
  bool wakes;
  Fd data;
  Fd doorbell;
  uint32_t scratch_cpus;  // CPUs beyond that many share the buffers of others
  Fd scratch;
  Fd late;                           // by CPU, an array of one ring
  std::optional<SharedArray> early;  // by CPU, the events that found no ring
  std::map<uint32_t, Fd> late_rings;
};

}  // namespace tracer::sessiond::bpf
