#pragma once

#include "lib/aggregate/table.h"
#include "lib/filter/names.h"

namespace tracer::aggregate {

enum class Statistic { count, sum, histogram };

// What --aggregate and --by say. Names mean what they do in a filter.
class Definition {
 public:
  // Throws UsageError for what is wrong whatever the event.
  Definition(const std::string& statistic_and_field, std::vector<std::string> key_names);

  [[nodiscard]] bool uses_duration() const;
  [[nodiscard]] Geometry geometry(uint32_t cpu_count) const;

  // The key's fields, and then the value if there is one. Throws FilterError if the event has no
  // such fields.
  [[nodiscard]] std::vector<filter::Meaning> operands(const filter::Scope& scope) const;

  // The filter, if there is one, with the operands as its last inputs.
  [[nodiscard]] filter::Program compile(const std::optional<filter::Filter>& filter,
                                        const filter::Scope& scope) const;

  Statistic statistic = Statistic::count;
  std::string field;
  std::vector<std::string> by;
};

}  // namespace tracer::aggregate
