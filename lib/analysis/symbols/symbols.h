#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "lib/analysis/symbols/debug_file.h"
#include "lib/ctf/record.h"

namespace tracer::analysis {

// Resolves the addresses in `ip` and in call stacks. Nothing is loaded until the first is asked
// for.
class Symbols {
 public:
  explicit Symbols(std::string folder) : folder_(std::move(folder)) {}

  static bool holds_addresses(const ctf::Node& field);

  // `value` is such a field, or an element of one. The result holds until the next call, and is
  // null if nothing is known.
  const Symbol* resolve(const ctf::Value& value, const ctf::Record& record,
                        const ctf::Contents& contents);

  // For a trace that has grown.
  void look_again() { mappings_.reset(); }

 private:
  struct Object {
    std::string path;
    std::string build_id;
    std::optional<std::unique_ptr<DebugFile>> file = {};
    std::unordered_map<uint64_t, Symbol> symbols = {};
  };
  struct Mapping {
    uint64_t size;
    int64_t vpid;
    int64_t wall_ns;  // when it was recorded
    Object* object;
  };
  using Mappings = std::multimap<uint64_t, Mapping>;  // by base address

  void load_mappings();
  [[nodiscard]] const Mappings::value_type* find_mapping(uint64_t address,
                                                         std::optional<int64_t> vpid,
                                                         int64_t wall_ns) const;
  const Symbol* in_kernel(uint64_t address, const ctf::Clock& clock);

  std::string folder_;
  std::map<std::string, Object> objects_;
  std::optional<Mappings> mappings_;
  uint64_t largest_size_ = 0;
  std::optional<std::map<uint64_t, std::string>> kernel_;
  std::string boot_id_;
  Symbol kernel_symbol_;
};

}  // namespace tracer::analysis
