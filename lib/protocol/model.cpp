#include "lib/protocol/model.h"

#include "lib/schema/contexts.h"

namespace tracer {

Totals& Totals::operator+=(const Totals& other) {
  events += other.events;
  bytes += other.bytes;
  lost_events += other.lost_events;
  lost_packets += other.lost_packets;
  oversized_events += other.oversized_events;
  unwritten_events += other.unwritten_events;
  skipped_events += other.skipped_events;
  damaged_regions += other.damaged_regions;
  unplaced_events += other.unplaced_events;
  return *this;
}

std::vector<std::string> context_names(Domain domain) {
  std::vector<std::string> names;
  if (domain == Domain::user) {
    for (const UserContext& context : user_contexts) names.emplace_back(context.name);
  } else {
    names = {"pid",           "tid", "vpid",      "vtid",   "procname",
             "uid",           "gid", "cgroup_id", "pid_ns", "callstack-kernel",
             "callstack-user"};
  }
  return names;
}

}  // namespace tracer
