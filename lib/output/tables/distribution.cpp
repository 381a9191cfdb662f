#include "lib/output/tables/distribution.h"

#include <cmath>
#include <utility>

namespace tracer::output {

void Distribution::count_in_bucket(uint64_t value) {
  const uint32_t bucket = bucket_of(value);
  if (cells_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    cells_.insert(cells_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  }
  cells_.resize(std::max<size_t>(cells_.size(), bucket - first_bucket_ + 1));
  ++cells_[bucket - first_bucket_];
}

void Distribution::add_slowly(uint64_t value) {
  if (count_ <= max_exact) return cells_.push_back(value);
  if (count_ == max_exact + 1) {
    for (const uint64_t earlier : std::exchange(cells_, {})) count_in_bucket(earlier);
  }
  count_in_bucket(value);
}

std::vector<std::pair<uint64_t, uint64_t>> Distribution::runs() const {
  std::vector<std::pair<uint64_t, uint64_t>> runs;
  if (count_ <= max_exact) {
    for (const uint64_t value : cells_) runs.emplace_back(value, 1);
    std::ranges::sort(runs);
    return runs;
  }
  for (uint32_t place = 0; place < cells_.size(); ++place) {
    if (cells_[place] == 0) continue;
    const uint32_t bucket = first_bucket_ + place;
    const uint32_t shift = std::max(bucket >> precision_bits, 1U) - 1;
    const uint64_t low = uint64_t{bucket - (shift << precision_bits)} << shift;
    runs.emplace_back(std::clamp(low + (uint64_t{1} << shift) / 2, min_, max_), cells_[place]);
  }
  return runs;
}

uint64_t Distribution::percentile(double share) const {
  const auto rank = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
  uint64_t seen = 0;
  for (const auto& [value, count] : runs()) {
    if ((seen += count) >= rank) return rank == count_ ? max_ : value;
  }
  return 0;
}

double Distribution::weight_of_top(double share) const {
  auto left = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
  double top = 0;
  double all = 0;
  auto falling = runs();
  std::ranges::reverse(falling);
  for (const auto& [value, count] : falling) {
    const uint64_t taken = std::min(left, count);
    left -= taken;
    top += static_cast<double>(value) * static_cast<double>(taken);
    all += static_cast<double>(value) * static_cast<double>(count);
  }
  return all == 0 ? 0 : top / all;
}

Histogram Distribution::histogram() const {
  const auto twice = [](uint64_t from) { return from >> 63U != 0 ? UINT64_MAX : 2 * from; };
  Histogram histogram;
  auto& bars = histogram.bars;
  for (const auto& [value, count] : runs()) {
    const uint64_t from = std::bit_floor(value);
    while (!bars.empty() && bars.back().to < from)
      bars.push_back({bars.back().to, twice(bars.back().to), 0});
    if (bars.empty() || bars.back().from != from)
      bars.push_back({from, std::max<uint64_t>(twice(from), 1), 0});
    bars.back().count += count;
  }
  return histogram;
}

}  // namespace tracer::output
