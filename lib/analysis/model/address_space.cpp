#include "lib/analysis/model/address_space.h"

namespace tracer::analysis {
namespace {

uint64_t end_of(uint64_t start, uint64_t length) {
  return (start + length + page_size - 1) & -page_size;
}

}  // namespace

void AddressSpace::map(uint64_t start, uint64_t length, const Mapping& mapping) {
  unmap(start, length);
  ranges_[start] = {end_of(start, length), mapping};
}

void AddressSpace::unmap(uint64_t start, uint64_t length) {
  const uint64_t end = end_of(start, length);
  auto next = ranges_.lower_bound(start);
  if (next != ranges_.begin() && std::prev(next)->second.end > start) --next;
  while (start < end && next != ranges_.end() && next->first < end) {
    const auto [begin, whole] = *next;
    next = ranges_.erase(next);
    if (begin < start) ranges_[begin] = {start, whole.mapping};
    if (whole.end > end) ranges_[end] = {whole.end, whole.after(end - begin)};
  }
}

void AddressSpace::set_break(uint64_t address, Name heap) {
  if (heap_start_ == 0) heap_start_ = address;
  ranges_[heap_start_] = {address, {heap, false, 0}};
}

std::optional<Mapping> AddressSpace::at(uint64_t address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return std::nullopt;
  const auto& [start, range] = *std::prev(after);
  return address < range.end ? std::optional(range.after(address - start)) : std::nullopt;
}

}  // namespace tracer::analysis
