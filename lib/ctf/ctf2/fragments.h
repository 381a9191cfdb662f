#pragma once

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// It comes before each fragment.
constexpr char record_separator = '\x1e';

// Leaves out a fragment that is wrong, with a warning. Throws if no packet could then be read.
void parse_fragments(std::string_view text, Metadata& metadata);

}  // namespace tracer::ctf
