#pragma once

#include <string_view>

#include "lib/ctf/read/reader.h"

namespace tracer::cli {

// A percentage on standard error, if that is a terminal and the work takes a while.
class Progress {
 public:
  explicit Progress(std::string_view work, bool is_wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  // For each record.
  void advance(const ctf::Reader& reader, int pass = 0, int passes = 1) {
    if (++records_ % 8192 == 0) [[unlikely]]
      show(reader, pass, passes);
  }
  void show(const ctf::Reader& reader, int pass, int passes);
  static void erase();

 private:
  std::string_view work_;
  bool is_shown_;
  uint64_t records_ = 0;
  uint64_t next_ns_;
};

}  // namespace tracer::cli
