#pragma once

// The options that set a channel's buffers and files up.

#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

std::vector<Option> buffer_options();
std::vector<RefusedOption> refused_buffer_options();
bool has_buffer_options(const Arguments& arguments);
ChannelSpec read_channel(const Arguments& arguments, Domain domain);

}  // namespace tracer::cli
