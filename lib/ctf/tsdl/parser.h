#pragma once

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// Throws if the text is not CTF 1.8 at all.
void parse_tsdl(std::string_view text, Metadata& metadata);

}  // namespace tracer::ctf
