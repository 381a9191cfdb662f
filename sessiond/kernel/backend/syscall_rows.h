#pragma once

#include <tracer/abi/module.h>

#include "sessiond/kernel/backend/backend.h"

namespace tracer::sessiond::kernel {

// The table that both back ends read: the machine's own calls, then those of 32-bit programs.
// Empty if no call is wanted.
std::vector<tracer_syscall_row> syscall_rows(const SyscallSelection& selection);

// One for each row of that table.
std::vector<SyscallPlan> syscall_plans(const SyscallSelection& selection);

}  // namespace tracer::sessiond::kernel
