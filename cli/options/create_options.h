#pragma once

#include "cli/parser/arguments.h"
#include "lib/protocol/commands.h"

namespace tracer::cli {

// All but `traces_folder`.
constexpr Option compress_option{"compress", 0, "", "Compress each packet with zstd"};
constexpr Option trace_format_option{"trace-format", 0, "ctf-1.8|ctf-2",
                                     "The version of CTF to write (default: ctf-1.8)"};
TraceFormat read_trace_format(const Arguments& arguments);

command::Create read_create(const Arguments& arguments);

}  // namespace tracer::cli
