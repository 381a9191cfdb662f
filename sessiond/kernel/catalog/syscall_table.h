#pragma once

#include "sessiond/kernel/catalog/catalog.h"

namespace tracer::sessiond::kernel {

// In order of their numbers.
std::vector<Syscall> describe_syscalls(const Btf& btf, const Tracefs& tracefs, bool compat);

}  // namespace tracer::sessiond::kernel
