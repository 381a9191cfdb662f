#pragma once

#include "cli/parser/arguments.h"
#include "lib/protocol/commands.h"

namespace tracer::cli {

// All but `traces_folder`.
command::Create read_create(const Arguments& arguments);

}  // namespace tracer::cli
