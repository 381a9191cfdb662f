#pragma once

// The three forms of `tracer stats`.

#include <string>

#include "lib/protocol/commands.h"

namespace tracer::cli {

std::string aggregates_as_text(const command::Aggregates& all);
std::string aggregates_as_json(const command::Aggregates& all);
std::string aggregates_for_prometheus(const command::Aggregates& all);

}  // namespace tracer::cli
