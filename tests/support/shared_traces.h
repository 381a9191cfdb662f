#pragma once

// Other tracers' traces, which are not in the repository. TRACER_SHARED_TRACES names their folder.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

namespace tracer::test {

// For a fixture's SetUp. Without the traces the test skips, or fails if CI=true.
inline void require_shared_traces() {
  if (getenv("TRACER_SHARED_TRACES") != nullptr) return;
  const char* reason =
      "THE SHARED TRACES ARE MISSING; put them in ../shared/traces or set TRACER_SHARED_TRACES";
  const char* ci = getenv("CI");
  if (ci != nullptr && std::string(ci) == "true") FAIL() << reason;
  GTEST_SKIP() << reason;
}

inline std::string shared_trace(const std::string& name) {
  return getenv("TRACER_SHARED_TRACES") + ("/" + name);
}

}  // namespace tracer::test
