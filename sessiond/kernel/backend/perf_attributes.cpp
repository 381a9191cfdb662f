#include "sessiond/kernel/backend/perf_attributes.h"

#include "lib/base/error.h"
#include "lib/base/file.h"

namespace tracer::sessiond::kernel {
namespace {

perf_event_attr probe_attributes(const char* source, const std::string& target, uint64_t offset,
                                 bool on_return) {
  const auto type = read_file(fmt::format("/sys/bus/event_source/devices/{}/type", source));
  if (!type) fail("this kernel was built without {}s", source);
  perf_event_attr attributes{};
  attributes.type = std::stoul(*type);
  attributes.config = on_return ? 1 : 0;
  attributes.config1 = target.empty() ? 0 : reinterpret_cast<uintptr_t>(target.c_str());
  attributes.config2 = offset;
  return attributes;
}

}  // namespace

perf_event_attr perf_attributes(const Hook& hook) {
  perf_event_attr attributes{};
  if (const auto* tracepoint = std::get_if<Tracepoint>(&hook)) {
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.config = tracepoint->id;
    attributes.disabled = 1;  // the program runs all the same, and perf does no work of its own
  } else if (const auto* kprobe = std::get_if<Kprobe>(&hook)) {
    attributes = probe_attributes("kprobe", kprobe->symbol, kprobe->offset, kprobe->on_return);
  } else if (const auto* uprobe = std::get_if<Uprobe>(&hook)) {
    if (uprobe->id != 0) return perf_attributes(Tracepoint{"", uprobe->id});
    attributes = probe_attributes("uprobe", uprobe->path, uprobe->offset, uprobe->on_return);
    attributes.config |= uprobe->semaphore_offset << 32U;
  } else {
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = std::get<Timer>(hook).period_ns;
  }
  attributes.size = sizeof attributes;
  return attributes;
}

}  // namespace tracer::sessiond::kernel
