#pragma once

#include "lib/protocol/model.h"
#include "lib/ring/layout.h"
#include "sessiond/common/notes.h"

namespace tracer::sessiond {

// Throws if an option is beyond its limits. Rounds the buffers up to powers of two, with a note.
ChannelSpec normalize(ChannelSpec spec, Notes& notes);

// Of options that are normalized.
ring::Geometry geometry_of(const ChannelSpec& spec);

// Throws if `option` asks for files that are too small. 0 is no limit.
void check_file_size(std::string_view option, uint64_t size);

}  // namespace tracer::sessiond
