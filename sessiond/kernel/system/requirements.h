#pragma once

namespace tracer::sessiond::kernel {

// Throws one line if this architecture, this process's privileges or the kernel's lockdown rule
// out kernel tracing.
void check_requirements();

}  // namespace tracer::sessiond::kernel
