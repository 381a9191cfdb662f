#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/units.h"

namespace tracer::trackers {

// Pages, of which a fixed number are in memory and the rest in an unnamed file under TMPDIR.
class PageCache {
 public:
  static constexpr size_t page_size = 64 * kibibyte;

  // A power of two, of at least one page.
  explicit PageCache(size_t memory_bytes);
  PageCache(const PageCache&) = delete;
  PageCache& operator=(const PageCache&) = delete;
  ~PageCache();

  // Holds until the next call.
  char* page(uint64_t number, bool will_change) {
    Slot& slot = slots_[number & (slots_.size() - 1)];
    if (slot.number != number) [[unlikely]]
      replace(slot, number);
    slot.has_changed |= will_change;
    return slot.bytes;
  }

 private:
  struct Slot {
    uint64_t number = UINT64_MAX;
    bool has_changed = false;
    char* bytes = nullptr;
  };

  void replace(Slot& slot, uint64_t number);

  std::vector<Slot> slots_;
  Fd file_;
  uint64_t pages_in_file_ = 0;
};

[[noreturn]] void refuse_more_items();

// An array that grows with the trace while its memory does not.
template <typename Item>
class PagedArray {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  explicit PagedArray(size_t memory_bytes) : cache_(memory_bytes) {}

  [[nodiscard]] uint32_t size() const { return size_; }

  // Returns its index.
  uint32_t add(const Item& item) {
    if (size_ == UINT32_MAX) refuse_more_items();
    set(size_, item);
    return size_++;
  }
  void set(uint32_t index, const Item& item) {
    std::memcpy(place(index, true), &item, sizeof item);
  }
  Item operator[](uint32_t index) const {
    Item item;
    std::memcpy(&item, place(index, false), sizeof item);
    return item;
  }

 private:
  char* place(uint32_t index, bool will_change) const {
    constexpr size_t in_page = PageCache::page_size / sizeof(Item);
    return cache_.page(index / in_page, will_change) + index % in_page * sizeof(Item);
  }

  mutable PageCache cache_;
  uint32_t size_ = 0;
};

}  // namespace tracer::trackers
