#pragma once

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// Takes a metadata file's bytes: CTF 1.8 or 2, plain or in packets. Throws if they are neither.
Metadata parse_metadata(std::string_view bytes);

}  // namespace tracer::ctf
