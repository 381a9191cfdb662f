#pragma once

#include <string>
#include <string_view>

namespace tracer::cli {

// Takes a name in any case, ours or LTTng's, or a number. The UsageError names `option`.
int parse_log_level(std::string_view text, std::string_view option);
std::string log_level_name(int level);

}  // namespace tracer::cli
