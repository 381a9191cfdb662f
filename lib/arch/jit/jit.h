#pragma once

#include <string>

#include "lib/filter/filter.h"

namespace tracer::filter {

// The machine code of a NativeFilter, which runs at any address. `program` comes from
// place_in_application(). Empty if there is no generator for this architecture.
std::string generate_native(const Program& program);

}  // namespace tracer::filter
