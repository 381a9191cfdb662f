#pragma once

#include "sessiond/kernel/model/event.h"
#include "sessiond/kernel/system/elf_file.h"

namespace tracer::sessiond::kernel {

struct UsdtArgument {
  tracer_type type;
  Expression value;
};

// Reads SIZE@OPERAND, such as "-4@112(%rsp)", for the probe at address `site`. Gives nothing for
// what a probe cannot reach: a vector register, a thread's own variable, a stripped symbol.
std::optional<UsdtArgument> parse_usdt_argument(std::string_view text, const ElfFile& file,
                                                uint64_t site);

}  // namespace tracer::sessiond::kernel
