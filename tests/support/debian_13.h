#pragma once

#include "tests/support/process.h"

namespace tracer::test {

// Runs a program as Debian 13 has it. The status is `unavailable` where that cannot be fetched.
inline Command from_debian_13(Arguments arguments) {
  arguments.insert(arguments.begin(), TRACER_SOURCE_FOLDER "/tests/support/from-debian-13");
  return {.arguments = std::move(arguments), .timeout_ns = 4 * default_timeout_ns};
}
constexpr int unavailable = 77;

}  // namespace tracer::test
