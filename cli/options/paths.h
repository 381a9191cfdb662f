#pragma once

#include <string>
#include <string_view>

namespace tracer::cli {

// Absolute, since the daemon has another working folder. Empty stays empty.
std::string absolute_path(const std::string& path);
// Takes file:// and an absolute path, or the path alone. `what` names the option in the error.
std::string folder_of_url(const std::string& url, std::string_view what);

inline bool is_standard_output(std::string_view path) {
  return path == "-" || path == "/dev/stdout";
}

}  // namespace tracer::cli
