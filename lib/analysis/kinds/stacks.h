#pragma once

#include "lib/analysis/kinds/analysis.h"
#include "lib/analysis/symbols/symbols.h"

namespace tracer::analysis {

// Sampled call stacks, as a tree whose first level is the threads' names.
class Stacks {
 public:
  explicit Stacks(const Study& study) : study_(study), symbols_(study.folder, Detail::function) {}

  void add(const Thread& thread, const ctf::Record& record, const ctf::Contents& contents,
           const Fields& fields);
  void conclude(Result& result) const;

 private:
  struct Node {
    uint32_t parent;
    Name name;
    uint64_t samples = 0;  // that end here
  };

  uint32_t child(uint32_t parent, Name name);
  Name name_of(const Thread& thread, const ctf::Value& address, const ctf::Record& record,
               const ctf::Contents& contents);
  [[nodiscard]] std::string path_of(uint32_t node) const;

  const Study& study_;
  Symbols symbols_;
  std::vector<Node> nodes_{{0, 0}};
  std::unordered_map<uint64_t, uint32_t> children_;
  std::unordered_map<uint64_t, uint32_t> known_;  // by a hash of the process and the addresses
  uint64_t samples_ = 0;
};

}  // namespace tracer::analysis
