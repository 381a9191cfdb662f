#include "lib/symbols/kernel_symbols.h"

#include <algorithm>
#include <charconv>

#include "lib/base/file.h"
#include "lib/base/units.h"

namespace tracer::symbols {

// A line is "ADDRESS KIND NAME", and then perhaps a tab and a module.
KernelSymbols::KernelSymbols() : table_(read_file("/proc/kallsyms").value_or("")) {
  for (std::string_view rest = table_; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    uint64_t address = 0;
    line = {std::from_chars(line.begin(), line.end(), address, 16).ptr, line.end()};
    if (address == 0 || !(line.starts_with(" t ") || line.starts_with(" T "))) continue;
    line.remove_prefix(3);
    functions_.push_back({address, line.substr(0, line.find('\t'))});
  }
  // Of several names for one address, the first stays.
  std::ranges::stable_sort(functions_, {}, &Function::address);
  const auto is_alias = [](const Function& one, const Function& other) {
    return one.address == other.address;
  };
  functions_.erase(std::unique(functions_.begin(), functions_.end(), is_alias), functions_.end());
}

std::string_view KernelSymbols::function_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::address);
  if (after == functions_.begin() || address - std::prev(after)->address > mebibyte) return {};
  return std::prev(after)->name;
}

}  // namespace tracer::symbols
