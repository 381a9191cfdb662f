#pragma once

// What the commands that read traces share.

#include <vector>

#include "cli/parser/arguments.h"
#include "lib/ctf/read/record.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// The operand as a folder or else as a session; without one, the current session's trace. What a
// running session has recorded is flushed first.
std::string choose_trace(const Arguments& arguments);
std::string choose_trace(const std::string& operand);
// The session that the operand names, or that writes there.
SessionStatus choose_session(const Arguments& arguments);

// --begin and --end.
std::vector<Option> time_options();
// With warnings that go to standard error.
ctf::ReadOptions read_options(const Arguments& arguments);

}  // namespace tracer::cli
