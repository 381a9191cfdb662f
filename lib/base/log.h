#pragma once

#include <fmt/core.h>

#include <string_view>

namespace tracer {

// A dated line on a daemon's standard error, which is the instance's log file.
void log_line(std::string_view text);

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tracer
