#pragma once

#include <string_view>
#include <vector>

#include "cli/command.h"

namespace tracer::cli {

Command record_command();
Command create_command();
Command enable_command();
Command disable_event_command();
Command enable_channel_command();
Command disable_channel_command();
Command add_context_command();
Command track_command();
Command untrack_command();
Command start_command();
Command stop_command();
Command status_command();
Command list_command();
Command set_session_command();
Command destroy_command();
Command view_command();
Command daemon_command();
Command help_command();

// In the order that help shows them, each with the options that all commands take.
const std::vector<Command>& all_commands();

// By name or alias. The UsageError for an unknown name suggests a known one.
const Command& find_command(std::string_view name);

// What may come before a command's name.
const Command& program_description();

}  // namespace tracer::cli
