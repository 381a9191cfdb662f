#pragma once

#include "sessiond/kernel/backend/backend.h"

namespace tracer::sessiond::bpf {

std::unique_ptr<kernel::Backend> make_backend(const kernel::Btf& btf, pid_t command);

}  // namespace tracer::sessiond::bpf
