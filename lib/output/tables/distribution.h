#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace tracer::output {

// Counts of values between successive powers of two.
struct Histogram {
  struct Bar {
    uint64_t from;
    uint64_t to;  // exclusive
    uint64_t count;
  };
  std::vector<Bar> bars;
};

// Any number of values in bounded memory. Percentiles are exact for the first few hundred, and
// then within 1%.
class Distribution {
 public:
  void add(uint64_t value) {
    sum_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    const uint32_t place = bucket_of(value) - first_bucket_;
    if (++count_ > max_exact + 1 && place < cells_.size()) [[likely]] {
      ++cells_[place];
    } else {
      add_slowly(value);
    }
  }

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t sum() const { return sum_; }
  [[nodiscard]] uint64_t min() const { return count_ == 0 ? 0 : min_; }
  [[nodiscard]] uint64_t max() const { return max_; }
  [[nodiscard]] uint64_t mean() const { return count_ == 0 ? 0 : (sum_ + count_ / 2) / count_; }
  // The least value that this share of all does not exceed.
  [[nodiscard]] uint64_t percentile(double share) const;
  // The part of the sum that the largest `share` of the values make up.
  [[nodiscard]] double weight_of_top(double share) const;
  [[nodiscard]] Histogram histogram() const;

 private:
  static constexpr size_t max_exact = 512;
  static constexpr uint32_t precision_bits = 6;

  static uint32_t bucket_of(uint64_t value) {
    const uint32_t shift = std::bit_width(value >> (precision_bits + 1));
    return (shift << precision_bits) + static_cast<uint32_t>(value >> shift);
  }
  void add_slowly(uint64_t value);
  void count_in_bucket(uint64_t value);
  // Values with their counts, in rising order.
  [[nodiscard]] std::vector<std::pair<uint64_t, uint64_t>> runs() const;

  uint64_t count_ = 0;
  uint64_t sum_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  uint32_t first_bucket_ = 0;
  std::vector<uint64_t> cells_;  // the values themselves, and later the counts of buckets
};

}  // namespace tracer::output
