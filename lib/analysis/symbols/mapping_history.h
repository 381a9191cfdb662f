#pragma once

#include <unordered_map>
#include <vector>

#include "lib/analysis/symbols/address_map.h"

namespace tracer::analysis {

// What each process had mapped at each moment, through forks, execs and reused addresses.
class MappingHistory {
 public:
  using Mapping = AddressMap::Mapping;

  void add_mapped(const Mapping& mapping) { add({Kind::mapped, mapping}); }
  // It was there at its time, and came at an unknown one.
  void add_listed(const Mapping& mapping) { add({Kind::listed, mapping}); }
  // The process got a copy of its parent's address space, or an empty one if `parent` is 0.
  void add_space(int64_t pid, int64_t parent, int64_t wall_ns);
  // After all is added, and before anything is asked.
  void sort();

  [[nodiscard]] const Mapping* find(uint64_t address, int64_t pid, int64_t wall_ns) const;
  // Equal for two moments between which the process mapped nothing.
  [[nodiscard]] size_t era(int64_t pid, int64_t wall_ns) const;

 private:
  enum class Kind : uint8_t { space, mapped, listed };
  struct Change {
    Kind kind;
    Mapping mapping;  // a space has only the pid and the time
    int64_t parent = 0;
  };

  void add(const Change& change) { processes_[change.mapping.pid].push_back(change); }
  const Mapping* find(uint64_t address, int64_t pid, int64_t wall_ns, int& steps_left) const;

  std::unordered_map<int64_t, std::vector<Change>> processes_;
};

}  // namespace tracer::analysis
