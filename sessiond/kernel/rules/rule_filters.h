#pragma once

#include "sessiond/config/config.h"
#include "sessiond/config/variables.h"
#include "sessiond/kernel/model/event_filter.h"
#include "sessiond/kernel/system/btf.h"

namespace tracer::sessiond::kernel {

// What a channel's rules ask of one event.
struct FilterSet {
  bool is_unfiltered = false;
  std::vector<filter::Filter> filters;  // empty if it is
  std::vector<Rule> aggregating;

  [[nodiscard]] bool is_wanted() const {
    return is_unfiltered || !filters.empty() || !aggregating.empty();
  }
  bool operator==(const FilterSet& other) const;
};

// An event, as a filter sees it.
struct Subject {
  const Schema& schema;
  bool has_duration = false;
  std::optional<uint32_t> number = {};  // a system call's, in the keys of aggregates
};

// Binds the filters of rules to kernel events.
class RuleFilters {
 public:
  RuleFilters(const Btf& btf, const Variables& variables);

  // Throws FilterError unless the event can take the rule's filter. Either way the rule notes it.
  void fit(AppliedRule& rule, const Subject& event) const;

  // A rule whose filter the event cannot take asks nothing of it.
  [[nodiscard]] FilterSet filter_set(std::span<AppliedRule* const> rules,
                                     const Subject& event) const;

  // Null if there is no filter and no aggregate. The result must not outlive this object.
  [[nodiscard]] std::unique_ptr<EventFilter> compile(const FilterSet& filter_set,
                                                     const Subject& event) const;

 private:
  [[nodiscard]] filter::Scope scope_of(const Subject& event) const;

  const Variables& variables_;
  mutable std::shared_ptr<const std::vector<std::string>> variable_names_;  // of the latest scope
  std::vector<Field> context_fields_;
  std::vector<Source> context_sources_;
};

}  // namespace tracer::sessiond::kernel
