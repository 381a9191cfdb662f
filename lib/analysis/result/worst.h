#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tracer::analysis {

// The items with the highest scores.
template <typename Item>
class Worst {
 public:
  struct Entry {
    uint64_t score;
    Item item;
  };

  explicit Worst(size_t most) : most_(most) {}

  // `make` is called only if the item is kept.
  template <typename Make>
  void offer(uint64_t score, Make make) {
    if (heap_.size() == most_) {
      if (heap_.empty() || score <= heap_.front().score) return;
      std::ranges::pop_heap(heap_, is_worse);
      heap_.pop_back();
    }
    heap_.push_back({score, make()});
    std::ranges::push_heap(heap_, is_worse);
  }

  // The highest first.
  std::vector<Entry> take() {
    std::ranges::sort_heap(heap_, is_worse);
    return std::move(heap_);
  }

 private:
  static bool is_worse(const Entry& one, const Entry& other) { return one.score > other.score; }

  size_t most_;
  std::vector<Entry> heap_;
};

}  // namespace tracer::analysis
