#pragma once

#include <sys/stat.h>

#include "consumerd/ring_source.h"
#include "lib/base/futex.h"
#include "lib/base/trace_clock.h"
#include "lib/ring/ring_file.h"

namespace tracer::consumerd {

// The rings that applications write.
class UserRings final : public RingSource {
 public:
  UserRings(Fd fd, const ring::Geometry& geometry,
            SharedMapping::Access access = SharedMapping::Access::write,
            uint64_t (*clock)() = trace_time)
      : fd_(std::move(fd)),
        file_(fd_.get(), geometry, access),
        geometry_(geometry),
        clock_(clock) {}

  [[nodiscard]] uint32_t ring_count() const override { return ring::ring_count(geometry_); }
  [[nodiscard]] bool is_used(uint32_t ring) const override { return file_.is_used(ring); }

  [[nodiscard]] Ring open(uint32_t ring, const ring::SharedShapes& shapes,
                          uint64_t created) override {
    const uint32_t cpu = ring / 2;
    return {file_.make_reader(ring, shapes, clock_, created),
            (ring == ring::rseq_ring(cpu) ? "_" : "_atomic_") + std::to_string(cpu), cpu};
  }

  [[nodiscard]] const ring::Control& counters(uint32_t ring) const override {
    return ring::controls_of(&file_.header())[ring];
  }

  [[nodiscard]] ring::Fill fill(uint32_t ring) const override {
    return ring == ring::rseq_ring(ring / 2) ? ring::subbuffer_fill(counters(ring), geometry_)
                                             : ring::atomic_fill(counters(ring), geometry_);
  }

  // The file is sparse.
  [[nodiscard]] uint64_t memory_bytes() const override {
    struct stat status {};
    return fstat(fd_.get(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
  }

  [[nodiscard]] bool is_active() const override { return load_acquire(file_.header().active) != 0; }

  bool set_active(bool active) override {
    uint32_t& flag = file_.header().active;
    const bool was_active = load_relaxed(flag) != 0;
    // Every event reads this cache line, so it is not dirtied without need.
    if (was_active != active) __atomic_store_n(&flag, active ? 1 : 0, __ATOMIC_SEQ_CST);
    return was_active;
  }

  [[nodiscard]] bool has_blocked_writers() const override {
    return load_relaxed(file_.header().active) == 0 &&
           load_acquire(file_.header().blocked_writers) != 0;
  }

  // Pairs with the fence in Writer::announce_subbuffer.
  void prepare_to_sleep() override {
    store_relaxed(file_.header().consumer_sleeps, 1);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
  }

  void sleep(uint64_t timeout_ns) override {
    futex_wait(&file_.header().consumer_sleeps, 1, timeout_ns);
    cancel_sleep();
  }

  void cancel_sleep() override { store_relaxed(file_.header().consumer_sleeps, 0); }

  void wake() override { futex_clear_and_wake(&file_.header().consumer_sleeps); }

 private:
  Fd fd_;
  ring::RingFile file_;
  ring::Geometry geometry_;
  uint64_t (*clock_)();
};

}  // namespace tracer::consumerd
