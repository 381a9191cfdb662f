#pragma once

#include "lib/analyses/analysis.h"
#include "lib/symbols/symbols.h"
#include "lib/trackers/samples.h"

namespace tracer::analyses {

// Sampled call stacks, as a tree whose first level is the threads' names.
class Stacks {
 public:
  explicit Stacks(const Context& context) : context_(context) { symbols_.set_trace(context.trace); }

  void add(const Thread& thread, const Event& event, const Sample& sample);
  void finish(Result& result) const;

 private:
  struct Node {
    uint32_t parent;
    StringId name;
    uint64_t samples = 0;  // that end here
  };

  uint32_t child(uint32_t parent, StringId name);
  StringId name_of(const Thread& thread, const ctf::Value& address, const Event& event);
  [[nodiscard]] std::string path_of(uint32_t node) const;

  const Context& context_;
  symbols::Symbols symbols_{symbols::Detail::function};
  StringPool names_;
  std::vector<Node> nodes_{{0, 0}};
  std::unordered_map<uint64_t, uint32_t> children_;
  std::unordered_map<uint64_t, uint32_t> known_;  // by a hash of the process and the addresses
  uint64_t samples_ = 0;
};

}  // namespace tracer::analyses
