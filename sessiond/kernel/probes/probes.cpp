#include "sessiond/kernel/probes/probes.h"

#include <unistd.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/sampling.h"
#include "lib/protocol/user_location.h"
#include "sessiond/kernel/model/arithmetic.h"
#include "sessiond/kernel/probes/probe_hooks.h"
#include "sessiond/kernel/probes/registers.h"
#include "sessiond/kernel/probes/usdt.h"
#include "sessiond/kernel/system/task_fields.h"

namespace tracer::sessiond::kernel {
namespace {

template <typename AnyHook>
Event make_event(std::string name, const std::vector<AnyHook>& hooks,
                 const std::vector<FieldAndSource>& fields) {
  Event event{{std::move(name), {}}, {}};
  std::vector<Source> sources;
  for (const auto& [field, source] : fields) {
    event.schema.fields.push_back(field);
    sources.push_back(source);
  }
  for (const AnyHook& hook : hooks) event.sites.push_back({hook, sources});
  return event;
}

FieldAndSource ip_field(Expression value = instruction_pointer()) {
  return {{"ip", TRACER_TYPE_POINTER}, {std::move(value)}};
}

void read_as_text(const RuleSpec& rule, Source::From from, Event& event) {
  std::vector<Field>& fields = event.schema.fields;
  for (const uint32_t number : rule.string_arguments) {
    const auto field = std::ranges::find(fields, fmt::format("arg{}", number), &Field::name);
    if (field == fields.end()) {
      fail_usage("--string-args: {} has no argument {} that can be read", in_quotes(rule.location),
                 number);
    }
    if (field->shape == TRACER_SHAPE_STRING) continue;
    if (field->element_size() != sizeof(uint64_t) || field->is_float()) {
      fail_usage("--string-args: argument {} of {} is not a pointer", number,
                 in_quotes(rule.location));
    }
    *field = Field::string(field->name);
    for (Site& site : event.sites) site.sources[field - fields.begin()].from = from;
  }
}

template <typename Probe>
std::vector<Event> describe_calls(const RuleSpec& rule, std::vector<Probe> probes) {
  constexpr bool in_kernel = std::is_same_v<Probe, Kprobe>;
  const bool with_return =
      rule.kind == RuleKind::function || rule.kind == RuleKind::userspace_function;
  // A kprobe sees the address that follows its one-byte breakpoint.
  std::vector<FieldAndSource> fields = {in_kernel ? ip_field(instruction_pointer() - 1)
                                                  : ip_field()};
  for (uint32_t number = 1; number <= register_argument_count; ++number) {
    fields.push_back(
        {{fmt::format("arg{}", number), TRACER_TYPE_HEX}, {function_argument(number)}});
  }
  Event entry = make_event(rule.pattern + (with_return ? "_entry" : ""), probes, fields);
  read_as_text(rule, in_kernel ? Source::From::either : Source::From::user, entry);
  if (!with_return) return {std::move(entry)};

  for (Probe& probe : probes) probe.on_return = true;
  return {std::move(entry), make_event(rule.pattern + "_return", probes,
                                       {ip_field(), {{"ret", TRACER_TYPE_I64}, {return_value()}}})};
}

std::vector<Event> describe_kernel_probe(const RuleSpec& rule) {
  const Kprobe probe = find_kernel_location(rule.location);
  if (rule.kind == RuleKind::function && !probe.symbol.empty() && probe.offset != 0) {
    fail_usage("--function takes the start of a function; use --probe for {}",
               in_quotes(rule.location));
  }
  return describe_calls(rule, std::vector{probe});
}

std::vector<Event> describe_user_probe(const RuleSpec& rule, const Credentials& user) {
  const UserLocation location = UserLocation::parse(rule.location);
  const bool with_return = rule.kind == RuleKind::userspace_function;
  if (location.is_usdt && with_return) {
    fail_usage("a USDT probe has no return; use --userspace-probe for {}",
               in_quotes(rule.location));
  }
  if (!location.path.starts_with('/')) fail_usage("{} is not absolute", in_quotes(location.path));
  if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0) {
    fail("this kernel has no uprobes; use a kernel with CONFIG_UPROBE_EVENTS");
  }
  const ElfFile file(location.path, user);
  if (location.is_usdt) {
    Event event = describe_usdt(file, location.name, rule.pattern);
    read_as_text(rule, Source::From::user, event);
    return {std::move(event)};
  }
  if (with_return && file.section_address(".go.buildinfo")) {
    fail("{} is a Go program, which a return probe would crash; use --userspace-probe",
         in_quotes(location.path));
  }
  return describe_calls(rule, find_user_function(file, location.name));
}

Event describe_sampling(const Btf& btf, const RuleSpec& rule) {
  check_sample_period(rule.period_ns);
  if (!rule.string_arguments.empty()) fail_usage("--string-args: a sample has no arguments");
  // Above its limit the kernel drops samples, and tells no program.
  const std::string limit = read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  const uint64_t allowed = strtoull(limit.c_str(), nullptr, 10);
  if (allowed != 0 && second / rule.period_ns > allowed) {
    fail("this kernel allows {} samples a second; raise kernel.perf_event_max_sample_rate",
         allowed);
  }
  std::vector<FieldAndSource> fields = {ip_field()};
  for (const char* name : {"tid", "pid", "callstack-kernel", "callstack-user"}) {
    fields.push_back(describe_context(btf, name));
  }
  return make_event(rule.pattern, std::vector{Timer{rule.period_ns}}, fields);
}

}  // namespace

std::vector<Event> describe_probe(const Btf& btf, const RuleSpec& rule, const Credentials& user) {
  switch (rule.kind) {
    case RuleKind::probe:
    case RuleKind::function:
      return describe_kernel_probe(rule);
    case RuleKind::userspace_probe:
    case RuleKind::userspace_function:
      return describe_user_probe(rule, user);
    case RuleKind::sample:
      return {describe_sampling(btf, rule)};
    default:
      fail("the rule {} places no probe", in_quotes(rule.pattern));
  }
}

}  // namespace tracer::sessiond::kernel
