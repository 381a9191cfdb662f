#include "sessiond/kernel/rules/rule_filters.h"

#include <algorithm>

#include "sessiond/kernel/system/task_fields.h"

namespace tracer::sessiond::kernel {

bool FilterSet::operator==(const FilterSet& other) const {
  return is_unfiltered == other.is_unfiltered &&
         std::ranges::equal(filters, other.filters, {}, &filter::Filter::text,
                            &filter::Filter::text) &&
         std::ranges::equal(aggregating, other.aggregating, {}, &Rule::aggregation,
                            &Rule::aggregation);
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
    rule.check_fit(scope_of(event));
    rule.filter_fits = true;
    if (rule.filter) rule.filter_engine = "eBPF";
  } catch (const filter::FilterError& error) {
    rule.note_filter_problem(error.what());
    throw;
  }
}

FilterSet RuleFilters::filter_set(std::span<AppliedRule* const> rules, const Subject& event) const {
  FilterSet filter_set;
  for (AppliedRule* rule : rules) {
    filter_set.is_unfiltered |= !rule->is_selective();
    if (!rule->is_selective()) continue;
    try {
      fit(*rule, event);
    } catch (const filter::FilterError&) {
      continue;
    }
    if (rule->aggregation) {
      filter_set.aggregating.push_back(*rule);
    } else if (rule->filter && std::ranges::count(filter_set.filters, rule->filter->text(),
                                                  &filter::Filter::text) == 0) {
      filter_set.filters.push_back(*rule->filter);
    }
  }
  if (filter_set.is_unfiltered) filter_set.filters.clear();
  return filter_set;
}

std::unique_ptr<EventFilter> RuleFilters::compile(const FilterSet& filter_set,
                                                  const Subject& event) const {
  if (filter_set.filters.empty() && filter_set.aggregating.empty()) return nullptr;
  const filter::Scope scope = scope_of(event);
  auto made = std::make_unique<EventFilter>(
      EventFilter{filter_set.filters.empty() ? filter::Program::constant(filter_set.is_unfiltered)
                                             : filter::compile(filter_set.filters, scope),
                  context_sources_});
  const auto note_variables = [&](const filter::Program& program) {
    if (std::ranges::count(program.inputs, filter::Origin::variable, &filter::Input::origin) != 0)
      made->variables = variables_.kernel_map();
  };
  note_variables(made->program);
  for (const Rule& rule : filter_set.aggregating) {
    Aggregation& aggregation = *rule.aggregation;
    const aggregate::Geometry& shape = aggregation.geometry;
    filter::Program program = aggregation.definition.compile(rule.filter, scope);
    note_variables(program);
    uint32_t key_words = 1;
    for (const filter::Input& field :
         std::span(program.inputs).last(shape.key_fields + shape.has_value).first(shape.key_fields))
      key_words += aggregate::words_of(field);
    const uint32_t number = aggregation.enroll(scope, event.number);
    made->tallies.push_back({std::move(program), shape,
                             event.number ? std::nullopt : std::optional(number),
                             aggregation.kernel_map(key_words), aggregation.kernel_zeros()});
  }
  return made;
}

}  // namespace tracer::sessiond::kernel
