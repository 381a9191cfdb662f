#include "lib/analysis/symbols/mapping_history.h"

#include <algorithm>

namespace tracer::analysis {
namespace {

constexpr auto time_of = [](const auto& change) { return change.mapping.wall_ns; };

bool covers(const AddressMap::Mapping& mapping, uint64_t address) {
  return address - mapping.address < mapping.size;
}

}  // namespace

void MappingHistory::add_space(int64_t pid, int64_t parent, int64_t wall_ns) {
  add({Kind::space, {0, 0, 0, 0, pid, wall_ns}, parent});
}

void MappingHistory::sort() {
  for (auto& [pid, changes] : processes_) std::ranges::stable_sort(changes, {}, time_of);
}

size_t MappingHistory::era(int64_t pid, int64_t wall_ns) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return 0;
  return std::ranges::upper_bound(process->second, wall_ns, {}, time_of) - process->second.begin();
}

const MappingHistory::Mapping* MappingHistory::find(uint64_t address, int64_t pid,
                                                    int64_t wall_ns) const {
  int steps_left = 4096;  // which also ends a trace's cycle of parents
  return find(address, pid, wall_ns, steps_left);
}

const MappingHistory::Mapping* MappingHistory::find(uint64_t address, int64_t pid, int64_t wall_ns,
                                                    int& steps_left) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return nullptr;
  const std::vector<Change>& changes = process->second;
  const size_t next = era(pid, wall_ns);
  for (size_t index = next; index-- > 0 && steps_left-- > 0;) {
    const Change& change = changes[index];
    if (covers(change.mapping, address)) return &change.mapping;
    if (change.kind != Kind::space) continue;
    if (const Mapping* inherited = find(address, change.parent, change.mapping.wall_ns, steps_left))
      return inherited;
    break;
  }
  // A later state dump tells of this moment too, unless something took the address in between.
  for (size_t index = next; index < changes.size() && steps_left-- > 0; ++index) {
    const Change& change = changes[index];
    if (change.kind == Kind::space) break;
    if (covers(change.mapping, address))
      return change.kind == Kind::listed ? &change.mapping : nullptr;
  }
  return nullptr;
}

}  // namespace tracer::analysis
