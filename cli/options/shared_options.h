#pragma once

// Single options that many commands take, and the choice of a session and a domain.

#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

constexpr Option json_option{"json", 0, "", "Print the result as JSON"};
constexpr Option no_wait_option{
    "no-wait", 'n', "", "Accepted for LTTng scripts; the trace is still complete on return"};
constexpr Option session_option{"session", 's', "SESSION",
                                "The session (default: the current one)"};
constexpr Option channel_option{"channel", 'c', "CHANNEL", "The channel (default: channel0)"};
constexpr Option output_option{"output", 'o', "DIR",
                               "Write the trace to DIR (default: a new folder in ~/tracer-traces)"};

// -u, -k and -s. Exactly one domain must be given.
std::vector<Option> target_options();
std::vector<RefusedOption> refused_domains();
Domain read_domain(const Arguments& arguments);

}  // namespace tracer::cli
