#include "lib/base/error.h"

#include <system_error>

namespace tracer {

SystemError::SystemError(const std::string& action, int code)
    : Error(action + ": " + std::generic_category().message(code)), code_(code) {}

}  // namespace tracer
