#pragma once

// What the commands that read traces share.

#include <vector>

#include "cli/arguments.h"
#include "lib/ctf/reader.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// The operand as a folder or else as a session; without one, the current session's trace. What a
// running session has recorded is flushed first.
std::string choose_trace(const Arguments& arguments);
std::string choose_trace(const std::string& operand);
// The session that the operand names, or that writes there.
SessionStatus choose_session(const Arguments& arguments);
SessionStatus flush_session(const std::string& name);

// --begin and --end.
std::vector<Option> time_options();
// With warnings that go to standard error.
ctf::ReadOptions read_options(const Arguments& arguments);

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
