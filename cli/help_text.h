#pragma once

#include "cli/command.h"

namespace tracer::cli {

void print_help(const Command& command);

// The program's own help, with the list of commands.
void print_overview();

}  // namespace tracer::cli
