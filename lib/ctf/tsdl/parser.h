#pragma once

#include "lib/ctf/model/metadata.h"

namespace tracer::ctf {

// Takes a metadata file's bytes, plain or in packets. Throws if they are not CTF 1.8 at all.
Metadata parse_metadata(std::string_view bytes);

}  // namespace tracer::ctf
