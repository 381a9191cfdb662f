#include "lib/analysis/kinds/analysis.h"

#include <fmt/core.h>

namespace tracer::analysis {

uint64_t Study::window_begin() const {
  return std::min(std::max(model.totals().first_ns, question.begin_ns), window_end());
}

uint64_t Study::window_end() const { return std::min(model.world().now_ns, question.end_ns); }

Cell Analysis::tid(ThreadId thread) const {
  return thread == nobody ? Cell() : Cell(world.identities[thread].tid);
}

Cell Analysis::pid(ThreadId thread) const {
  return thread == nobody ? Cell() : Cell(world.pid_of(thread));
}

std::string Analysis::label(ThreadId thread) const {
  if (thread == nobody) return "an unknown thread";
  const std::string& name = world.name_of(thread);
  return fmt::format("{} ({})", name.empty() ? "thread" : name, world.identities[thread].tid);
}

void add_latency_columns(Table& table, const std::string& prefix) {
  for (const std::string_view figure : {"mean", "p50", "p90", "p99", "max"})
    table.columns.push_back({fmt::format("{}{}_ns", prefix, figure), figure, Unit::duration});
}

void add_latency_cells(Table& table, const Distribution& values) {
  if (values.count() == 0) {
    table.extend({Cell(), Cell(), Cell(), Cell(), Cell()});
  } else {
    table.extend({values.mean(), values.percentile(0.5), values.percentile(0.9),
                  values.percentile(0.99), values.max()});
  }
}

void add_state_columns(Table& table) {
  for (const std::string_view state : state_names)
    table.columns.push_back({fmt::format("{}_ns", state), state, Unit::duration});
}

void add_state_cells(Table& table, const StateTimes& times) {
  for (const uint64_t time : times) table.extend({time});
}

std::string_view describe(State state) {
  constexpr std::array<std::string_view, state_names.size()> phrases{
      "running",
      "waiting for a CPU",
      "asleep on a timer",
      "waiting for a disk",
      "waiting for the network",
      "waiting for an interrupt",
      "waiting for another thread",
      "in a state that the trace does not show"};
  return phrases[static_cast<size_t>(state)];
}

}  // namespace tracer::analysis
