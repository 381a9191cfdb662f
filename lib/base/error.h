#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <utility>

namespace tracer {

// Its text is for the user: what failed, on what, and what to do next.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The request is wrong whatever the state of the system. The command line exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

class SystemError : public Error {
 public:
  SystemError(const std::string& action, int code);
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

// Appends the meaning of errno.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  throw SystemError(fmt::format(format, std::forward<Args>(args)...), code);
}

}  // namespace tracer
