#pragma once

#include <string>

#include "cli/parser/command.h"

namespace tracer::cli {

// "-o, --output=DIR", or with spaces in place of a letter.
std::string spelling(const Option& option);

void print_help(const Command& command);

// The program's own help, with the list of commands.
void print_overview();

}  // namespace tracer::cli
