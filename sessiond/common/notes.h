#pragma once

#include <string>
#include <vector>

namespace tracer::sessiond {

// Finished sentences that a command gives back for the user, though it succeeded.
using Notes = std::vector<std::string>;

}  // namespace tracer::sessiond
