#pragma once

#include "tests/support/answers.h"
#include "tests/support/sandbox.h"

namespace tracer::test {

// Opens a copy of the report in headless Chromium, and returns what report_probe.js saw there.
Json use_report(const Sandbox& sandbox, const std::string& file);

}  // namespace tracer::test
