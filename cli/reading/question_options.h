#pragma once

// What `analyze` and `report` share.

#include "cli/parser/arguments.h"
#include "lib/analysis/kinds/analysis.h"

namespace tracer::cli {

std::vector<Option> question_options();
// Without the numbers of rows, and without the window, which goes with the reading.
analysis::Question read_question(const Arguments& arguments);

}  // namespace tracer::cli
