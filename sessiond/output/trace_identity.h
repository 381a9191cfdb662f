#pragma once

#include "lib/ctf/write/metadata_writer.h"
#include "lib/protocol/consumer.h"
#include "sessiond/output/trace_origin.h"

namespace tracer::sessiond {

// The folder of a domain's trace, which is also its name in the metadata.
const char* folder_of(Domain domain);

const ctf::MetadataWriter& writer_of(const TraceOrigin& origin);

// The beginning of the metadata, under a UUID for one chunk or snapshot alone.
// Readers join traces that have one UUID, and would then see loss counts start again at each seam.
consumer::Identity new_identity(const TraceOrigin& origin, Domain domain,
                                const std::optional<std::array<uint8_t, 16>>& uuid = std::nullopt);

}  // namespace tracer::sessiond
