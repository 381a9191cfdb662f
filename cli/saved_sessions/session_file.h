#pragma once

// A saved session is a list of this program's commands, one a line, with a shell's quoting and
// none of its expansions. Commands stay supported, and so saved sessions do.

#include <string>
#include <vector>

#include "lib/protocol/model.h"

namespace tracer::cli {

constexpr std::string_view session_file_suffix = ".tracer";

struct SessionLine {
  size_t number = 0;
  std::vector<std::string> words;
  std::vector<std::string> unquoted = {};  // those of the words that had no quotes
};

// An Error's text begins with `path` and a line's number.
std::vector<SessionLine> read_session_file(const std::string& path);

std::string session_file_text(const SessionStatus& session);

}  // namespace tracer::cli
