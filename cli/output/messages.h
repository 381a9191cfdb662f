#pragma once

// Results go to standard output and messages to standard error, a line a call.

#include <fmt/core.h>

#include <cstdio>
#include <string_view>
#include <utility>

#include "lib/protocol/commands.h"

namespace tracer::cli {

void set_quiet(bool quiet);
bool is_quiet();

// Escapes control characters, since names come from users and from applications.
void write_line(FILE* stream, std::string_view line);

template <typename... Args>
void print(fmt::format_string<Args...> format, Args&&... args) {
  write_line(stdout, fmt::format(format, std::forward<Args>(args)...));
}

// --quiet silences these.
void tell(std::string_view message);
void warn(std::string_view message);
void print_notes(const command::Done& done);
void confirm(const command::Done& done, std::string_view what);

void print_error(std::string_view message);

// Throws if results could not be written, unless the reader has just gone away.
void flush_results();

}  // namespace tracer::cli
