#pragma once

#include <sys/mman.h>

#include "lib/arch/rseq.h"
#include "lib/base/futex.h"
#include "lib/ring/layout.h"

namespace tracer::ring {

// A writer's view of a ring file. Lean. A ring's data stays inaccessible until its first use, so
// that mlockall commits memory only for the CPUs that the process writes on.
class Mapping {
 public:
  using Lane = arch::rseq::Lane;

  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (header_ != nullptr) munmap(header_, file_size(geometry_));
    if (lanes_ != nullptr) munmap(lanes_, table_size());
  }

  bool map(int fd, const Geometry& geometry) {
    if (!is_valid(geometry)) return false;
    geometry_ = geometry;
    void* table =
        mmap(nullptr, table_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) return false;
    lanes_ = static_cast<Lane*>(table);
    for (uint32_t ring = 0; ring < ring_count(geometry); ++ring) lanes_[ring].control = &closed;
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

  // A page fault costs as much as a hundred events. So another thread maps pages ahead of a writer,
  // who asks once it has used this share of them. Returns whether that thread has new work.
  [[nodiscard]] bool ask_for_pages(uint32_t ring, uint64_t quarters_used = 3) const {
    constexpr uint64_t least_pages = 64;
    Lane& lane = lanes_[ring];
    const uint64_t wanted = load_relaxed(lane.pages_wanted);
    const uint64_t all = ring_size(geometry_) / page_size;
    if (wanted == all || prefaults_) return false;
    const uint64_t head = load_relaxed(load_acquire(lane.control)->head);
    if (load_relaxed(lane.first_head) == 0) store_relaxed(lane.first_head, head);
    const uint64_t passed = (head - load_relaxed(lane.first_head)) / page_size;
    if (passed <= wanted * quarters_used / 4) return false;
    store_relaxed(lane.pages_wanted, std::min(std::max(6 * passed, least_pages), all));
    return true;
  }

  // Maps a few of those pages, since the program's own mmap waits meanwhile. False if none is left.
  [[nodiscard]] bool map_some_pages() const {
    constexpr uint64_t most_pages = 32;
    const uint64_t all = ring_size(geometry_) / page_size;
    bool has_mapped = false;
    for (Lane& lane : std::span(lanes_, ring_count(geometry_))) {
      // Asking early spares the writer the system call.
      if (load_relaxed(lane.pages_wanted) != 0) (void)ask_for_pages(&lane - lanes_, 1);
      const uint64_t wanted = load_relaxed(lane.pages_wanted);
      if (wanted <= lane.pages_mapped) continue;
      const uint64_t first = (load_relaxed(lane.first_head) / page_size + lane.pages_mapped) % all;
      const uint64_t count = std::min({wanted - lane.pages_mapped, all - first, most_pages});
      prefault(load_acquire(lane.data) + first * page_size, count * page_size);
      lane.pages_mapped += count;
      has_mapped = true;
    }
    return has_mapped;
  }

  // For a forked child.
  void forget_pages() const {
    for (Lane& lane : std::span(lanes_, ring_count(geometry_))) {
      if (lane.first_head != 0) lane = {lane.control, lane.data, {}, 0, 0, 0};
    }
  }

  // One store, so that a thread that is preempted here cannot leave its old offset under another's
  // later expiry. Likewise one load, against a signal handler.
  void set_anchor(uint32_t ring, const arch::rseq::Anchor& anchor) const {
    using Words = uint64_t __attribute__((vector_size(16), may_alias));
    Lane& lane = lanes_[ring];
    Words words = *reinterpret_cast<const volatile Words*>(&anchor);
    words[1] = std::min<uint64_t>(
        words[1], load_relaxed(load_acquire(lane.control)->time_floor) + compact_time_range);
    *reinterpret_cast<volatile Words*>(&lane.anchor) = words;
  }

  [[nodiscard]] const Lane* lanes() const { return lanes_; }
  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] Header& header() const { return *header_; }
  [[nodiscard]] Control& control(uint32_t ring) const { return controls_of(header_)[ring]; }

  // Null if the kernel refuses. Safe in a signal handler, and for two threads at once.
  [[nodiscard]] char* open(uint32_t ring) const {
    if (char* data = data_if_open(ring)) return data;
    const KeepErrno keep;
    char* data = reinterpret_cast<char*>(header_) + data_offset(geometry_, ring);
    if (mprotect(data, ring_size(geometry_), PROT_READ | PROT_WRITE) != 0) return nullptr;
    if (prefaults_) prefault(data, ring_size(geometry_));
    store_relaxed(lanes_[ring].data, data);
    store_release(lanes_[ring].control, &control(ring));
    return data;
  }

 private:
  static constexpr uint64_t page_size = min_subbuffer_size;
  static constexpr Control closed{};

  [[nodiscard]] size_t table_size() const { return ring_count(geometry_) * sizeof(Lane); }
  [[nodiscard]] char* data_if_open(uint32_t ring) const {
    return load_acquire(lanes_[ring].control) == &closed ? nullptr
                                                         : load_relaxed(lanes_[ring].data);
  }

  static void prefault(char* begin, uint64_t size) {
    constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, since Linux 5.14
    if (madvise(begin, size, populate_write) == 0 || errno != EINVAL) return;
    // Reading a page of a file in memory maps it for writing too.
    for (uint64_t at = 0; at < size; at += page_size) (void)load_relaxed(begin[at]);
  }

  Header* header_ = nullptr;
  Lane* lanes_ = nullptr;
  Geometry geometry_{};
  bool prefaults_ = false;
};

}  // namespace tracer::ring
