#include <gtest/gtest.h>

#include <random>

#include "lib/analysis/model/paged_array.h"
#include "lib/analysis/result/distribution.h"

namespace tracer::test {
namespace {

TEST(Distribution, PercentilesAreWithinOnePercentAndTheHistogramIsExact) {
  std::mt19937_64 random(1);
  for (const size_t count : {1, 512, 513, 514, 20'000}) {
    analysis::Distribution distribution;
    std::vector<uint64_t> values(count);
    for (uint64_t& value : values) {
      value = random();
      distribution.add(value >>= random() % 64);
    }
    std::ranges::sort(values);
    for (const size_t percent : {1, 50, 90, 99, 100}) {
      const auto exact = static_cast<double>(values[(count * percent + 99) / 100 - 1]);
      EXPECT_NEAR(distribution.percentile(static_cast<double>(percent) / 100), exact,
                  count <= 512 ? 0 : exact / 100)
          << count << " values, p" << percent;
    }
    uint64_t total = 0;
    for (const auto& [from, to, in_bar] : distribution.histogram().bars) {
      EXPECT_EQ(in_bar,
                std::ranges::lower_bound(values, to) - std::ranges::lower_bound(values, from));
      total += in_bar;
    }
    EXPECT_EQ(total, count);
  }
}

TEST(PagedArray, KeepsWhatDoesNotFitInMemory) {
  analysis::PagedArray<uint64_t> paged(2 * analysis::PageCache::page_size);
  std::vector<uint64_t> plain;
  std::mt19937_64 random(1);
  while (plain.size() < 50'000) {
    paged.add(plain.emplace_back(random()));
    const auto earlier = static_cast<uint32_t>(random() % plain.size());
    if (random() % 100 == 0) paged.set(earlier, plain[earlier] = random());
  }
  ASSERT_EQ(paged.size(), plain.size());
  for (uint32_t index = paged.size(); index-- > 0;) ASSERT_EQ(paged[index], plain[index]) << index;
}

}  // namespace
}  // namespace tracer::test
