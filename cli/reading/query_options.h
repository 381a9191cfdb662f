#pragma once

// What `analyze` and `report` share.

#include "cli/parser/arguments.h"
#include "lib/analyses/kind.h"

namespace tracer::cli {

std::vector<Option> query_options();
// Without the numbers of rows, and without the window, which goes with the reading.
analyses::Options read_query_options(const Arguments& arguments);
}  // namespace tracer::cli
