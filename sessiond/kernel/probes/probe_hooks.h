#pragma once

// Finds where functions begin. These throw one line if there is no such place.

#include "sessiond/kernel/model/event.h"
#include "sessiond/kernel/system/elf_file.h"

namespace tracer::sessiond::kernel {

// `location` is SYMBOL, SYMBOL+OFFSET or ADDRESS.
Kprobe find_kernel_location(std::string_view location);

// `function` is NAME or NAME@VERSION. Static functions may share a name, so there may be several.
std::vector<ElfFile::Symbol> find_user_function(const ElfFile& file, std::string_view function);

}  // namespace tracer::sessiond::kernel
