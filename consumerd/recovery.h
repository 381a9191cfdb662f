#pragma once

#include <string>

#include "lib/protocol/model.h"

namespace tracer::consumerd {

// Writes all that the ring files in `folder` still hold as a trace, into the empty folder `output`.
// The files are left as they are.
Totals recover(const std::string& folder, const std::string& output);

}  // namespace tracer::consumerd
