#pragma once

// The command line of add-trigger, on which an option belongs to the --condition or --action
// before it.

#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/triggers.h"

namespace tracer::cli {

constexpr Option owner_option{"owner-uid", 0, "UID", "For root: the user whose trigger it is"};
uint32_t read_owner(const Arguments& arguments);

std::vector<Option> trigger_options();
command::AddTrigger read_trigger(const Arguments& arguments);

}  // namespace tracer::cli
