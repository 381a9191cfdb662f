#pragma once

#include <sys/mman.h>

#include "lib/base/futex.h"
#include "lib/ring/layout.h"

namespace tracer::ring {

// A writer's view of a ring file. Lean. A ring's data stays inaccessible until its first use, so
// that mlockall commits memory only for the CPUs that the process writes on.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (header_ != nullptr) munmap(header_, file_size(geometry_));
    if (data_ != nullptr) munmap(static_cast<void*>(data_), table_size());
  }

  bool map(int fd, const Geometry& geometry) {
    if (!is_valid(geometry)) return false;
    geometry_ = geometry;
    void* table =
        mmap(nullptr, table_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) return false;
    data_ = static_cast<char**>(table);
    void* base = mmap(nullptr, file_size(geometry), PROT_NONE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED) return false;
    header_ = static_cast<Header*>(base);
    madvise(base, file_size(geometry), MADV_DONTDUMP);
    return mprotect(base, data_offset(geometry, 0), PROT_READ | PROT_WRITE) == 0;
  }

  // Puts private zeros in the place of the header, so that writers who still hold this mapping
  // find it inactive.
  void abandon() {
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    (void)mmap(header_, TRACER_RING_CONTROL_OFFSET, PROT_READ | PROT_WRITE, flags, -1, 0);
  }

  // From now on, opening a ring also maps each of its pages.
  void prefault_on_opening() { prefaults_ = true; }

  // For a forked child, which inherits no page table entry of a shared mapping.
  void prefault_open_rings() const {
    if (!prefaults_) return;
    prefault(reinterpret_cast<char*>(header_), data_offset(geometry_, 0));
    for (uint32_t ring = 0; ring < ring_count(geometry_); ++ring) {
      if (char* data = data_if_open(ring)) prefault(data, ring_size(geometry_));
    }
  }

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] Header& header() const { return *header_; }
  [[nodiscard]] Control& control(uint32_t ring) const { return controls_of(header_)[ring]; }
  [[nodiscard]] char* data_if_open(uint32_t ring) const { return load_acquire(data_[ring]); }

  // Null if the kernel refuses. Safe in a signal handler, and for two threads at once.
  [[nodiscard]] char* open(uint32_t ring) const {
    if (char* data = data_if_open(ring)) return data;
    const KeepErrno keep;
    char* data = reinterpret_cast<char*>(header_) + data_offset(geometry_, ring);
    if (mprotect(data, ring_size(geometry_), PROT_READ | PROT_WRITE) != 0) return nullptr;
    if (prefaults_) prefault(data, ring_size(geometry_));
    store_release(data_[ring], data);
    return data;
  }

 private:
  [[nodiscard]] size_t table_size() const { return ring_count(geometry_) * sizeof(char*); }

  static void prefault(char* begin, uint64_t size) {
    constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, since Linux 5.14
    if (madvise(begin, size, populate_write) == 0 || errno != EINVAL) return;
    // Reading a page of a file in memory maps it for writing too.
    for (uint64_t at = 0; at < size; at += min_subbuffer_size) (void)load_relaxed(begin[at]);
  }

  Header* header_ = nullptr;
  char** data_ = nullptr;
  Geometry geometry_{};
  bool prefaults_ = false;
};

}  // namespace tracer::ring
