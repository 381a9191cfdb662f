#include "lib/store/span_table.h"

namespace tracer::store {

// A word, and four bits of it.
std::pair<uint32_t, uint64_t> SpanTable::filter_bits(size_t block, uint64_t id) {
  constexpr uint64_t factor = 0x9e3779b97f4a7c15;
  uint64_t hash = id * factor;
  hash = (hash ^ hash >> 32U) * factor;
  uint64_t bits = 0;
  for (const unsigned shift : {58, 52, 46, 40}) bits |= uint64_t{1} << (hash >> shift & 63U);
  return {block * filter_words + (hash >> 28U) % filter_words, bits};
}

void SpanTable::add(const Span& span, const trackers::StateTimes& /*times*/) {
  if (spans_.add(span) % block_size == 0) {
    blocks_.push_back({span.begin_ns, span.end_ns});
    for (uint32_t word = 0; word < filter_words; ++word) id_filters_.add(0);
  }
  Block& block = blocks_.back();
  block.begin_ns = std::min(block.begin_ns, span.begin_ns);
  block.last_end_ns = span.end_ns;
  uint64_t& bound = block.bounds_ns[span.name % name_groups];
  bound = std::max(bound, span.end_ns - span.begin_ns + 1);
  const auto [word, bits] = filter_bits(blocks_.size() - 1, span.id);
  id_filters_.set(word, id_filters_[word] | bits);
  names_.insert(span.name);
}

std::optional<SpanTable::Span> SpanTable::slowest(const Search& search) const {
  std::set<trackers::StringId> names = names_;
  std::erase_if(names, std::not_fn(search.takes_name));
  std::set<size_t> groups;
  for (const trackers::StringId name : names) groups.insert(name % name_groups);

  // A rank is a length, and then how early it is.
  using Rank = std::pair<uint64_t, uint32_t>;
  std::vector<Rank> candidates;
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    const Block& summary = blocks_[block];
    if (summary.last_end_ns < search.begin_ns || summary.first_end_ns > search.end_ns) continue;
    if (search.id) {
      const auto [word, bits] = filter_bits(block, *search.id);
      if ((id_filters_[word] & bits) != bits) continue;
    }
    uint64_t bound_ns = 0;
    for (const size_t group : groups) bound_ns = std::max(bound_ns, summary.bounds_ns[group]);
    if (bound_ns != 0) candidates.emplace_back(bound_ns, ~(block * block_size));
  }
  std::ranges::sort(candidates, std::greater());

  Rank best{};
  for (const Rank& candidate : candidates) {
    if (candidate < best) break;
    for (uint32_t index = ~candidate.second, end = end_of(index / block_size); index < end;
         ++index) {
      const Span span = spans_[index];
      const Rank rank(span.end_ns - span.begin_ns + 1, ~index);
      if (rank > best && span.end_ns >= search.begin_ns && span.end_ns <= search.end_ns &&
          search.id.value_or(span.id) == span.id && names.contains(span.name) &&
          search.takes_thread(span.thread))
        best = rank;
    }
  }
  return best.first == 0 ? std::nullopt : std::optional(spans_[~best.second]);
}

}  // namespace tracer::store
