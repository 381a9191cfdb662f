#pragma once

#include "sessiond/kernel/backend.h"

namespace tracer::sessiond::bpf {

// If `command` is not 0, the session follows that process from its next exec, and its descendants.
std::unique_ptr<kernel::Backend> make_backend(const kernel::Btf& btf, pid_t command);

}  // namespace tracer::sessiond::bpf
