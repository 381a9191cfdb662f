#pragma once

#include "sessiond/config/config.h"
#include "sessiond/config/variables.h"
#include "sessiond/kernel/catalog/catalog.h"

namespace tracer::sessiond::kernel {

// Tries a new rule's filter on the events that the rule selects; `probed` are those of a probe.
// Throws if none can take it, or if it is beyond the kernel's limits.
void check_filter(const Catalog& catalog, const Variables& variables, AppliedRule& rule,
                  const std::vector<Event>& probed, Notes& notes);

}  // namespace tracer::sessiond::kernel
