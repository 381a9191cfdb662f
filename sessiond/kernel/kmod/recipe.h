#pragma once

#include <tracer/abi/module.h>

#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kmod {

// The steps by which the module makes the event's record at one of its sites.
std::vector<tracer_step> compile_recipe(const Schema& schema, const kernel::Site& site);

}  // namespace tracer::sessiond::kmod
