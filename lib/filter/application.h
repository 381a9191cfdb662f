#pragma once

// Filters for applications' events.

#include "lib/filter/filter.h"

namespace tracer::filter {

Scope application_scope(const Schema& event, std::span<const std::string> variables);

// Makes the `index` of each field, context and CPU input an offset in bytes, as
// lib/filter/arguments.h reads them.
Program place_in_application(Program program, const Schema& event);

// A NativeFilter that runs at any address, for a placed program. Empty if there is no generator
// for this architecture.
std::string generate_native(const Program& program);

}  // namespace tracer::filter
