#pragma once

// All that an end-to-end test needs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/process.h"
#include "tests/support/sandbox.h"
#include "tests/support/trace.h"

namespace tracer::test {

constexpr bool is_sanitized_build = sizeof TRACER_SANITIZE > 1;

class TracerTest : public testing::Test, public Sandbox {};

}  // namespace tracer::test
