#include <bpf/bpf.h>

#include "bench/driver/measure.h"
#include "bench/driver/recording.h"

namespace tracer::bench {
namespace {

constexpr uint64_t burst_events = 1'000'000;

// None is ever true, and no two values are neighbours.
std::string predicates(int count) {
  std::string text;
  for (uint64_t number = 1; number <= static_cast<uint64_t>(count); ++number) {
    text +=
        fmt::format("{}{} == {}", number == 1 ? "" : " || ", number % 2 == 1 ? "small" : "large",
                    2 * burst_events + number * 2654435761 % 1'000'000'007);
  }
  return text;
}

void require_nothing_kept(const Contender& contender, const Session& session, const char* engine) {
  if (engine != nullptr && contender.control({"status"}).find(engine) == std::string::npos) {
    fail("the filter did not run as {}", engine);
  }
  contender.control({"stop"});
  // LTTng writes a page for each CPU even so.
  if (session.stream_bytes() > burst_events)
    fail("{} kept events that it should reject", contender.name());
}

Figures rejection_cost(const Contenders& contenders, std::string_view command,
                       const std::string& filter) {
  const Environment& environment = contenders[ours]->environment();
  const Both<Session> sessions{Session(*contenders[ours], {}, filter),
                               Session(*contenders[lttng], {}, filter)};
  Both<Workload> workloads{Workload(environment, contenders[ours]->name()),
                           Workload(environment, contenders[lttng]->name())};
  const Figures cost = interleaved_medians(11, [&](size_t side) {
    return workloads[side].run(command, burst_events, 1).ns_per_event();
  });
  for (const size_t side : sides)
    require_nothing_kept(*contenders[side], sessions[side], side == ours ? "(native)" : nullptr);
  return cost;
}

Figures native_against_interpreted(const Contender& tracer) {
  const Session session(tracer, {}, predicates(50));
  Command interpreting =
      tracer.environment().command({tracer.environment().workload(tracer.name())});
  interpreting.environment["TRACER_NO_JIT"] = "1";
  Both<Workload> workloads{Workload(tracer.environment(), tracer.name()), Workload(interpreting)};
  const Figures cost = interleaved_medians(11, [&](size_t side) {
    return workloads[side].run("integers", burst_events, 1).ns_per_event();
  });
  require_nothing_kept(tracer, session, "native and interpreted");
  return cost;
}

double map_update_ns(const Fd& map) {
  constexpr int64_t updates = 100'000;
  const uint32_t key = 0;
  const uint64_t start = monotonic_ns();
  for (int64_t value = 0; value < updates; ++value) {
    if (bpf_map_update_elem(map.get(), &key, &value, BPF_ANY) != 0)
      fail_errno("cannot update a map");
  }
  return static_cast<double>(monotonic_ns() - start) / updates;
}

Figures store_against_map_update(const Contender& tracer, const Fd& map) {
  const Session session(tracer, {}, "large < 0 && $var.level");
  tracer.control({"set", "--allow-set"});
  Workload workload(tracer.environment(), tracer.name());
  const Figures cost = interleaved_medians(11, [&](size_t side) {
    return side == ours ? workload.run("set", burst_events, 1).ns_per_event() : map_update_ns(map);
  });
  if (tracer.control({"status"}).find(fmt::format("level = {}", burst_events - 1)) ==
      std::string::npos) {
    fail("the workload did not set the variable");
  }
  return cost;
}

void measure_filter(const Environment& environment, Report& report) {
  const Contenders contenders = start_contenders(environment);
  report.lower_by(3, "rejected: 1 predicate", "ns",
                  rejection_cost(contenders, "integers", predicates(1)));
  report.lower_by(8, "rejected: 10 predicates", "ns",
                  rejection_cost(contenders, "integers", predicates(10)));
  report.lower_by(10, "rejected: 50 predicates", "ns",
                  rejection_cost(contenders, "integers", predicates(50)));
  report.lower_by(5, "rejected: a prefix that differs in its 10th byte", "ns",
                  rejection_cost(contenders, "string", R"(text == "012345678x*")"));
  report.lower_by(3, "50 predicates, beside our interpreter", "ns",
                  native_against_interpreted(*contenders[ours]));

  const Fd map(std::max(-1, bpf_map_create(BPF_MAP_TYPE_ARRAY, nullptr, sizeof(uint32_t),
                                           sizeof(int64_t), 1, nullptr)));
  if (!map) fail_errno("cannot create an eBPF map to compare with; run this as root");
  report.lower_by(100, "TRACER_SET, beside bpf_map_update_elem", "ns",
                  store_against_map_update(*contenders[ours], map));
}

const Measure filter("filter",
                     "the cost of an event that a filter rejects, and of setting a variable",
                     measure_filter);

}  // namespace
}  // namespace tracer::bench
