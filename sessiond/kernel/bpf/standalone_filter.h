#pragma once

// Filters as programs of their own, which are attached nowhere. The module runs them, on the
// tracer_filter_context of <tracer/abi/module.h>.

#include "sessiond/kernel/bpf/syscall_verdicts.h"

namespace tracer::sessiond::bpf {

Fd load_standalone_filter(TextBuffers& texts, const kernel::EventFilter& filter,
                          const kernel::Site& site);

Fd load_entry_filter(const SyscallVerdicts& verdicts);
Fd load_exit_filter(const SyscallVerdicts& verdicts);

}  // namespace tracer::sessiond::bpf
