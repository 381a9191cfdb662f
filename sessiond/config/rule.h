#pragma once

#include "lib/filter/filter.h"
#include "lib/protocol/model.h"
#include "lib/schema/schema.h"
#include "sessiond/config/aggregation.h"

namespace tracer::sessiond {

struct Rule {
  RuleSpec spec;
  bool enabled = true;
  std::optional<filter::Filter> filter = {};  // `spec.filter`, parsed
  std::shared_ptr<Aggregation> aggregation = {};

  // Whether it reads fields, which an event may lack.
  [[nodiscard]] bool is_selective() const { return filter || aggregation; }
  [[nodiscard]] bool uses_duration() const;
  // Throws FilterError unless the event can take the filter and the aggregate.
  void check_fit(const filter::Scope& event) const;
  [[nodiscard]] std::string describe_filter_problem(const std::string& problem) const;

  [[nodiscard]] bool matches_name(const Schema& event) const;
  [[nodiscard]] bool excludes(const Schema& event) const;
  [[nodiscard]] bool allows_level(const Schema& event) const;
  [[nodiscard]] bool matches(const Schema& event) const {
    return matches_name(event) && allows_level(event) && !excludes(event);
  }
};

// A rule, and what a recording has learned of it.
struct AppliedRule : Rule {
  bool matched = false;
  bool is_checked = false;     // a kernel rule is, against what the kernel has
  std::string why_empty = {};  // if that found nothing
  std::string filter_engine = {};
  std::string filter_problem = {};  // with a matching event, the first that cannot take the filter
  bool filter_fits = false;         // some matching event can

  // Keeps the first, or else the first that suggests a name.
  void note_filter_problem(const std::string& problem);
};

// Throws a UsageError for a bad pattern, filter or aggregate.
Rule make_rule(const RuleSpec& spec);

}  // namespace tracer::sessiond
