#pragma once

// Options that several commands take, each group beside the function that reads it.

#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/command.h"
#include "lib/protocol/commands.h"

namespace tracer::cli {

constexpr Option json_option{"json", 0, "", "Print the result as JSON"};
constexpr Option no_wait_option{
    "no-wait", 'n', "", "Accepted for LTTng scripts; the trace is still complete on return"};
constexpr Option session_option{"session", 's', "SESSION",
                                "The session (default: the current one)"};
constexpr Option channel_option{"channel", 'c', "CHANNEL", "The channel (default: channel0)"};

// -u, -k and -s. Exactly one domain must be given.
std::vector<Option> target_options();
std::vector<RefusedOption> refused_domains();
Domain read_domain(const Arguments& arguments);

constexpr Option output_option{"output", 'o', "DIR",
                               "Write the trace to DIR (default: a new folder in ~/tracer-traces)"};
// Absolute, since the daemon has another working folder. Empty stays empty.
std::string absolute_folder(const std::string& path);
// Takes file:// and an absolute path, or the path alone. `what` names the option in the complaint.
std::string folder_of_url(const std::string& url, std::string_view what);

// The names that are operands, or none if the switch `all` stands for them.
std::vector<std::string> read_event_names(const Arguments& arguments, std::string_view all);

std::vector<Option> rule_options();
std::vector<RuleSpec> read_rules(const Arguments& arguments, Domain domain,
                                 const std::vector<std::string>& patterns,
                                 RuleKind kind = RuleKind::tracepoint);

std::vector<Option> buffer_options();
std::vector<RefusedOption> refused_buffer_options();
bool has_buffer_options(const Arguments& arguments);
ChannelSpec read_channel(const Arguments& arguments, Domain domain);

}  // namespace tracer::cli
