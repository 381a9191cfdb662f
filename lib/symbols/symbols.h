#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "lib/symbols/debug_file.h"
#include "lib/symbols/kernel_symbols.h"
#include "lib/symbols/mapping_log.h"
#include "lib/trace/trace.h"

namespace tracer::symbols {

// Resolves the addresses in `ip` and in call stacks. Nothing is loaded until the first is asked
// for. Events must come in order of time.
class Symbols {
 public:
  explicit Symbols(Detail detail) : detail_(detail) {}

  // Before any event, and again for a trace that has grown.
  void set_trace(const trace::Trace& trace) {
    trace_ = &trace;
    layouts_.clear();
  }

  static bool holds_addresses(const ctf::Node& field);

  // `value` is such a field, or an element of one. The result holds until the next call, and is
  // null if nothing is known.
  const Symbol* resolve(const ctf::Value& value, const ctf::Record& record,
                        const ctf::Contents& contents);

  // The static variable that has this address in a process, or nothing.
  std::string variable_at(uint64_t address, int64_t pid, const ctf::Record& record);

  // Equal for two events of a process in which equal addresses mean the same.
  size_t version(int64_t pid, const ctf::Record& record) {
    return layout_of(record).mappings.version(pid, record.wall_ns);
  }

  // The files on which the answers so far depend, whether or not they exist.
  [[nodiscard]] std::vector<std::string> files_sought() const;

 private:
  struct Object {
    std::string path;
    std::string build_id;
    bool is_by_file_offset;  // as the kernel tells places; libtracer tells them as they were linked
    std::optional<std::unique_ptr<DebugFile>> file = {};
    std::unordered_map<uint64_t, Symbol> symbols = {};
  };
  // Of one machine.
  struct Layout {
    MappingLog libraries;  // from libtracer, by vpid
    MappingLog mappings;   // from the kernel, by pid
  };

  Layout& layout_of(const ctf::Record& record);
  void add_to_layout(const ctf::Record& record, const ctf::Siblings& fields);
  uint32_t object_of(const ctf::Siblings& fields, bool is_by_file_offset);
  std::optional<Mapping> find_mapping(uint64_t address, const ctf::Record& record,
                                      const ctf::Contents& contents);
  const Symbol* in_kernel(uint64_t address, const ctf::Clock& clock);

  const trace::Trace* trace_ = nullptr;
  Detail detail_;
  std::vector<Object> objects_;
  std::map<std::tuple<std::string, std::string, bool>, uint32_t> object_numbers_;
  std::vector<Layout> layouts_;
  std::optional<KernelSymbols> kernel_;
  std::string boot_id_;
  Symbol kernel_symbol_;
};

}  // namespace tracer::symbols
