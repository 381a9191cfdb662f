#pragma once

#include <map>
#include <optional>

#include "lib/analysis/model/names.h"

namespace tracer::analysis {

constexpr uint64_t page_size = 4096;

struct Mapping {
  Name file;  // or what stands for one, such as "[heap]"
  bool is_file;
  uint64_t offset;  // in the file
};

// What one process has mapped where.
class AddressSpace {
 public:
  // Both round the end up to a page. A mapping replaces what it overlaps.
  void map(uint64_t start, uint64_t length, const Mapping& mapping);
  void unmap(uint64_t start, uint64_t length);
  // The first break that is seen is taken for the heap's start.
  void set_break(uint64_t address, Name heap);

  // With `offset` at that address.
  [[nodiscard]] std::optional<Mapping> at(uint64_t address) const;

 private:
  struct Range {
    uint64_t end;
    Mapping mapping;

    [[nodiscard]] Mapping after(uint64_t bytes) const {
      return {mapping.file, mapping.is_file, mapping.offset + bytes};
    }
  };

  std::map<uint64_t, Range> ranges_;  // by start
  uint64_t heap_start_ = 0;
};

}  // namespace tracer::analysis
