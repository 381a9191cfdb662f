#pragma once

#include <set>

#include "lib/trackers/spans.h"

namespace tracer::store {

// Every span, in order of their ends. A summary of each block spares a search most of them.
class SpanTable {
 public:
  using Span = trackers::Span;
  struct Search {
    uint64_t begin_ns;  // it ends from here
    uint64_t end_ns;    // to here
    std::optional<uint64_t> id;
    std::function<bool(trackers::StringId)> takes_name;
    std::function<bool(trackers::ThreadId)> takes_thread;
  };

  explicit SpanTable(const std::shared_ptr<trackers::PageFile>& file)
      : spans_(8 * mebibyte, file), id_filters_(mebibyte, file) {}

  void add(const Span& span, const trackers::StateTimes& times);

  // The first of the slowest.
  [[nodiscard]] std::optional<Span> slowest(const Search& search) const;

  // Each that overlaps these times, until `visit` gives false.
  template <typename Visit>
  void for_each(uint64_t begin_ns, uint64_t end_ns, Visit visit) const {
    for (size_t block = 0; block < blocks_.size(); ++block) {
      if (blocks_[block].last_end_ns < begin_ns || blocks_[block].begin_ns > end_ns) continue;
      for (uint32_t index = block * block_size; index < end_of(block); ++index) {
        const Span span = spans_[index];
        if (span.end_ns >= begin_ns && span.begin_ns <= end_ns && !visit(span)) return;
      }
    }
  }

  void archive(Archive& archive) { archive(spans_, id_filters_, blocks_, names_); }

 private:
  static constexpr uint32_t block_size = 8192;
  static constexpr uint32_t filter_words = block_size / 4;
  static constexpr size_t name_groups = 16;

  struct Block {
    uint64_t begin_ns;  // the earliest
    uint64_t first_end_ns;
    uint64_t last_end_ns = 0;
    std::array<uint64_t, name_groups> bounds_ns{};  // just over the longest of each group of names
  };

  [[nodiscard]] uint32_t end_of(size_t block) const {
    return std::min<uint64_t>((block + 1) * block_size, spans_.size());
  }
  static std::pair<uint32_t, uint64_t> filter_bits(size_t block, uint64_t id);

  trackers::PagedArray<Span> spans_;
  trackers::PagedArray<uint64_t> id_filters_;  // a Bloom filter for each block
  std::vector<Block> blocks_;
  std::set<trackers::StringId> names_;
};

}  // namespace tracer::store
