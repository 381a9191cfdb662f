#pragma once

#include <string>
#include <vector>

namespace tracer::cli {

// What the last of `words` could become. They are those after "tracer", and the last may be empty.
// Without any, the shell offers files. No daemon is started.
std::vector<std::string> complete(std::vector<std::string> words);

}  // namespace tracer::cli
