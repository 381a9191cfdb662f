#include "lib/analysis/symbols/address_map.h"

#include <algorithm>

namespace tracer::analysis {
namespace {

bool is_same_code(const AddressMap::Mapping& one, const AddressMap::Mapping& other) {
  return one.object == other.object && one.address - one.offset == other.address - other.offset;
}

}  // namespace

void AddressMap::add(const Mapping& mapping) {
  const auto [first, last] = mappings_.equal_range(mapping.address);
  if (first != last) {
    // Every chunk lists it again.
    const Mapping& latest = std::prev(last)->second;
    if (latest.pid == mapping.pid && latest.size == mapping.size && is_same_code(latest, mapping))
      return;
  }
  mappings_.emplace(mapping.address, mapping);
  largest_size_ = std::max(largest_size_, mapping.size);
}

AddressMap::Found AddressMap::find(uint64_t address, std::optional<int64_t> pid,
                                   int64_t wall_ns) const {
  const auto distance = [wall_ns](const Mapping& mapping) {
    return static_cast<uint64_t>(std::max(mapping.wall_ns, wall_ns)) -
           static_cast<uint64_t>(std::min(mapping.wall_ns, wall_ns));
  };
  Found found;
  bool all_agree = true;
  for (auto next = mappings_.lower_bound(address - std::min(address, largest_size_));
       next != mappings_.end() && next->first <= address; ++next) {
    const Mapping& mapping = next->second;
    if (address - mapping.address >= mapping.size) continue;
    all_agree &= found.agreed == nullptr || is_same_code(*found.agreed, mapping);
    found.agreed = &mapping;
    if (mapping.pid == pid && (found.own == nullptr || distance(mapping) < distance(*found.own)))
      found.own = &mapping;
  }
  if (!all_agree) found.agreed = nullptr;
  return found;
}

}  // namespace tracer::analysis
