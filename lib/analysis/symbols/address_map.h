#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace tracer::analysis {

// Which file a process had at an address.
class AddressMap {
 public:
  struct Mapping {
    uint64_t address;
    uint64_t size;
    uint64_t offset;  // of `address` within the object
    size_t object;
    int64_t pid;
    int64_t wall_ns;  // when it was recorded
  };
  struct Found {
    const Mapping* own = nullptr;     // of the process's own there, the nearest in time
    const Mapping* agreed = nullptr;  // if all processes that have the address agree
  };

  void add(const Mapping& mapping);
  [[nodiscard]] Found find(uint64_t address, std::optional<int64_t> pid, int64_t wall_ns) const;

 private:
  std::multimap<uint64_t, Mapping> mappings_;  // by address
  uint64_t largest_size_ = 0;
};

}  // namespace tracer::analysis
