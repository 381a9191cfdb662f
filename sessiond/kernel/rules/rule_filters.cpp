#include "sessiond/kernel/rules/rule_filters.h"

#include <algorithm>

#include "sessiond/kernel/system/task_fields.h"

namespace tracer::sessiond::kernel {

bool FilterSet::operator==(const FilterSet& other) const {
  return is_unfiltered == other.is_unfiltered &&
         std::ranges::equal(filters, other.filters, {}, &filter::Filter::text,
                            &filter::Filter::text);
}

RuleFilters::RuleFilters(const Btf& btf, const Variables& variables) : variables_(variables) {
  for (const std::string& name : context_names(Domain::kernel)) {
    try {
      auto [field, source] = describe_context(btf, name);
      if (field.shape == TRACER_SHAPE_SEQUENCE) continue;
      context_fields_.push_back(std::move(field));
      context_sources_.push_back(std::move(source));
    } catch (const Error&) {
      continue;  // a kernel without it, such as one without cgroups, still has the others
    }
  }
}

filter::Scope RuleFilters::scope_of(const Subject& event) const {
  variable_names_ = variables_.names();
  return {&event.schema, context_fields_, *variable_names_, event.has_duration, true};
}

void RuleFilters::fit(AppliedRule& rule, const Subject& event) const {
  try {
    filter::check(*rule.filter, scope_of(event));
    rule.filter_fits = true;
    rule.filter_engine = "eBPF";
  } catch (const filter::FilterError& error) {
    rule.note_filter_problem(error.what());
    throw;
  }
}

FilterSet RuleFilters::filter_set(std::span<AppliedRule* const> rules, const Subject& event) const {
  FilterSet filter_set;
  for (AppliedRule* rule : rules) {
    filter_set.is_unfiltered |= !rule->filter;
    if (!rule->filter) continue;
    try {
      fit(*rule, event);
    } catch (const filter::FilterError&) {
      continue;
    }
    if (std::ranges::count(filter_set.filters, rule->filter->text(), &filter::Filter::text) == 0)
      filter_set.filters.push_back(*rule->filter);
  }
  if (filter_set.is_unfiltered) filter_set.filters.clear();
  return filter_set;
}

std::unique_ptr<EventFilter> RuleFilters::compile(const FilterSet& filter_set,
                                                  const Subject& event) const {
  if (filter_set.filters.empty()) return nullptr;
  filter::Program program = filter::compile(filter_set.filters, scope_of(event));
  const bool reads_variables =
      std::ranges::count(program.inputs, filter::Origin::variable, &filter::Input::origin) != 0;
  return std::make_unique<EventFilter>(EventFilter{std::move(program), context_sources_,
                                                   reads_variables ? variables_.kernel_map() : -1});
}

}  // namespace tracer::sessiond::kernel
