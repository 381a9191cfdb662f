#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tracer::analyses {

// The items with the highest scores.
template <typename Item>
class TopK {
 public:
  struct Entry {
    uint64_t score;
    Item item;
  };

  explicit TopK(size_t limit) : limit_(limit) {}

  // `make` is called only if the item is kept.
  template <typename Make>
  void offer(uint64_t score, Make make) {
    if (heap_.size() == limit_) {
      if (heap_.empty() || score <= heap_.front().score) return;
      std::ranges::pop_heap(heap_, scores_higher);
      heap_.pop_back();
    }
    heap_.push_back({score, make()});
    std::ranges::push_heap(heap_, scores_higher);
  }

  // The highest first.
  std::vector<Entry> take() {
    std::ranges::sort_heap(heap_, scores_higher);
    return std::move(heap_);
  }

 private:
  static bool scores_higher(const Entry& one, const Entry& other) {
    return one.score > other.score;
  }

  size_t limit_;
  std::vector<Entry> heap_;
};

}  // namespace tracer::analyses
