// Stands in for probes.cpp and state_dump.cpp until they exist; delete it then.
#include "lib/base/error.h"
#include "sessiond/kernel/probes.h"
#include "sessiond/kernel/state_dump.h"
namespace tracer::sessiond::kernel {
[[gnu::weak]] std::vector<Event> describe_probe(const Btf&, const RuleSpec&, const Credentials&) {
  fail("probes are not built yet");
}
[[gnu::weak]] std::vector<StateEvent> dump_state(
    const std::function<bool(const ProcessIdentity&)>&) {
  return {};
}
}  // namespace tracer::sessiond::kernel
