#pragma once

#include "lib/base/fd.h"
#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kmod {

// A new session of the module's, which is loaded if it must be. Throws a clause that says why not.
Fd load_and_open();

// The events of other modules; none unless the module is loaded.
std::vector<kernel::Event> declared_events();

}  // namespace tracer::sessiond::kmod
