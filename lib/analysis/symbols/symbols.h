#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "lib/analysis/symbols/address_map.h"
#include "lib/analysis/symbols/debug_file.h"
#include "lib/analysis/symbols/kernel_symbols.h"
#include "lib/analysis/symbols/mapping_history.h"
#include "lib/ctf/read/record.h"

namespace tracer::analysis {

// Resolves the addresses in `ip` and in call stacks. Nothing is loaded until the first is asked
// for.
class Symbols {
 public:
  Symbols(std::string folder, Detail detail) : folder_(std::move(folder)), detail_(detail) {}

  static bool holds_addresses(const ctf::Node& field);

  // `value` is such a field, or an element of one. The result holds until the next call, and is
  // null if nothing is known.
  const Symbol* resolve(const ctf::Value& value, const ctf::Record& record,
                        const ctf::Contents& contents);

  // Equal for two events of a process in which equal addresses mean the same.
  size_t era(int64_t pid, const ctf::Record& record);

  // For a trace that has grown.
  void look_again() { layout_.reset(); }

 private:
  struct Object {
    std::string path;
    std::string build_id;
    bool is_by_file_offset;  // as the kernel tells places; libtracer tells them as they were linked
    std::optional<std::unique_ptr<DebugFile>> file = {};
    std::unordered_map<uint64_t, Symbol> symbols = {};
  };
  struct Layout {
    AddressMap libraries;    // from libtracer, by vpid
    AddressMap mappings;     // from the kernel, for events without a pid
    MappingHistory history;  // the same, for those with one
  };

  void load_layout();
  void add_to_layout(const ctf::Record& record, const ctf::Siblings& fields);
  size_t object_of(const ctf::Siblings& fields, bool is_by_file_offset);
  [[nodiscard]] const AddressMap::Mapping* find_mapping(uint64_t address, const ctf::Record& record,
                                                        const ctf::Contents& contents) const;
  const Symbol* in_kernel(uint64_t address, const ctf::Clock& clock);

  std::string folder_;
  Detail detail_;
  std::vector<Object> objects_;
  std::map<std::tuple<std::string, std::string, bool>, size_t> object_numbers_;
  std::optional<Layout> layout_;
  std::optional<KernelSymbols> kernel_;
  std::string boot_id_;
  Symbol kernel_symbol_;
};

}  // namespace tracer::analysis
