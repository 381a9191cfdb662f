#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracer::symbols {

// The functions of the running kernel. It has none for a user who may not see their addresses.
class KernelSymbols {
 public:
  KernelSymbols();
  KernelSymbols(const KernelSymbols&) = delete;
  KernelSymbols& operator=(const KernelSymbols&) = delete;

  // Empty if there is none.
  [[nodiscard]] std::string_view function_at(uint64_t address) const;

 private:
  struct Function {
    uint64_t address;
    std::string_view name;  // in `table_`
  };

  std::string table_;
  std::vector<Function> functions_;  // by address
};

}  // namespace tracer::symbols
