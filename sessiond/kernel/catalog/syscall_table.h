#pragma once

#include <map>

#include "sessiond/kernel/catalog/catalog.h"

namespace tracer::sessiond::kernel {

// In order of their numbers.
std::vector<Syscall> describe_syscalls(const Btf& btf, const Tracefs& tracefs, bool compat);

// By number, as the C library calls them.
std::map<uint32_t, std::string> syscall_names(bool compat);

}  // namespace tracer::sessiond::kernel
