#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/parser/command.h"

namespace tracer::cli {

// A command's file defines one of these. Help shows a topic's commands by rising `place`.
struct Listing {
  Listing(Topic topic, int place, Command (*describe)());
};

// In the order that help shows them, each with the options that all commands take.
const std::vector<Command>& all_commands();

// With the aliases.
std::vector<std::string> command_names();

// By name or alias. The UsageError for an unknown name suggests a known one.
const Command& find_command(std::string_view name);

// What may come before a command's name.
const Command& program_description();

}  // namespace tracer::cli
