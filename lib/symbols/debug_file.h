#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct Dwfl;
struct Dwfl_Module;

namespace tracer::symbols {

// Any part may be missing.
struct Symbol {
  std::string function = {};
  std::string file = {};
  int line = 0;
  std::string object = {};  // the executable or library, or "kernel"
};

// Lines cost the unpacking of debug information, which takes long for a large library.
enum class Detail : uint8_t { function, line };

// The symbols and lines of one executable or library.
class DebugFile {
 public:
  // Null unless the file at `path`, or one under /usr/lib/debug, has that build id.
  static std::unique_ptr<DebugFile> open(const std::string& path, const std::string& build_id);
  // The paths that it tries.
  static std::vector<std::string> candidates(const std::string& path, const std::string& build_id);
  DebugFile();
  DebugFile(const DebugFile&) = delete;
  DebugFile& operator=(const DebugFile&) = delete;
  ~DebugFile();

  // The address that this place in the file was linked for.
  [[nodiscard]] std::optional<uint64_t> address_at(uint64_t offset) const;
  // `address` is as the file has it.
  [[nodiscard]] Symbol look_up(uint64_t address, Detail detail) const;
  // "pool" or "pool+40". Empty if no variable has the address.
  [[nodiscard]] std::string variable_at(uint64_t address) const;

 private:
  struct Units;

  Dwfl* session_;
  Dwfl_Module* module_ = nullptr;
  mutable std::unique_ptr<Units> units_;  // listed when a line is first asked for
};

}  // namespace tracer::symbols
