#pragma once

// Filters for applications' events.

#include "lib/filter/filter.h"

namespace tracer::filter {

Scope application_scope(const Schema& event, std::span<const std::string> variables);

// Makes the `index` of each field, context and CPU input an offset in bytes, as
// lib/filter/arguments.h reads them.
Program place_in_application(Program program, const Schema& event);

}  // namespace tracer::filter
