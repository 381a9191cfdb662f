#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "lib/base/archive.h"
#include "lib/base/units.h"
#include "lib/trackers/page_file.h"

namespace tracer::trackers {

// Pages, of which a fixed number are in memory and the rest in a file.
class PageCache {
 public:
  static constexpr size_t page_size = 16 * kibibyte;

  // A power of two, of at least one page.
  PageCache(size_t memory_bytes, std::shared_ptr<PageFile> file);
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

  // The pages themselves go to the file. Only a new one can be loaded.
  void archive(Archive& archive);

 private:
  struct Slot {
    uint64_t number = UINT64_MAX;
    bool has_changed = false;
    char* bytes = nullptr;
  };

  static constexpr uint32_t unwritten = UINT32_MAX;

  void write_back(Slot& slot);
  void replace(Slot& slot, uint64_t number);

  std::vector<Slot> slots_;
  std::shared_ptr<PageFile> file_;
  std::vector<uint32_t> in_file_;  // each page's number there
};

[[noreturn]] void refuse_more_items();

// An array that grows with the trace while its memory does not.
template <typename Item>
class PagedArray {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  explicit PagedArray(size_t memory_bytes,
                      std::shared_ptr<PageFile> file = std::make_shared<PageFile>())
      : cache_(memory_bytes, std::move(file)) {}

  void archive(Archive& archive) { archive(cache_, size_); }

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
