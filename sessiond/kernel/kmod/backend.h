#pragma once

#include "lib/base/fd.h"
#include "sessiond/kernel/backend/backend.h"

namespace tracer::sessiond::kmod {

std::unique_ptr<kernel::Backend> make_backend(Fd session, pid_t command);

}  // namespace tracer::sessiond::kmod
