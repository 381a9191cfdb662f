#pragma once

// All that an end-to-end test needs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/process.h"
#include "tests/support/sandbox.h"
#include "tests/support/trace.h"

namespace tracer::test {

class TracerTest : public testing::Test, public Sandbox {};

}  // namespace tracer::test
