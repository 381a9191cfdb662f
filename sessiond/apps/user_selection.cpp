#include "sessiond/apps/user_selection.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/filter/application.h"
#include "lib/filter/best_error.h"

namespace tracer::sessiond {
namespace {

struct FilterMismatch {
  std::string reason;
  bool lacks_a_name = false;  // which is normal for some of the events under a pattern
};

std::optional<FilterMismatch> check_fit(const filter::Filter& filter, const Schema& event,
                                        std::span<const std::string> variables) {
  try {
    filter::check(filter, filter::application_scope(event, variables));
    return std::nullopt;
  } catch (const filter::UnknownName& error) {
    return FilterMismatch{error.what(), true};
  } catch (const Error& error) {
    return FilterMismatch{error.what()};
  }
}

// A span whose beginning was rejected has no id, so its end is never emitted.
bool follows_its_beginning(const Schema& end, const Application& application, const Rule& rule,
                           std::span<const std::string> variables) {
  return end.role == TRACER_ROLE_SPAN_END &&
         std::ranges::any_of(application.events, [&](const Schema* begin) {
           return begin != nullptr && begin->role == TRACER_ROLE_SPAN_BEGIN &&
                  begin->span_name() == end.span_name() && rule.matches(*begin) &&
                  !check_fit(*rule.filter, *begin, variables);
         });
}

bool fits_no_known_event(AppliedRule& rule, const ApplicationMap& applications) {
  const filter::Filter filter(rule.spec.filter);
  const std::vector<std::string> variables = filter.variables();
  std::set<const Schema*> seen;
  for (const auto& [number, application] : applications) {
    for (const Schema* event : application.events) {
      if (event == nullptr || !seen.insert(event).second || !rule.matches(*event)) continue;
      const auto mismatch = check_fit(filter, *event, variables);
      if (!mismatch) return false;
      rule.note_filter_problem(mismatch->reason);
    }
  }
  return !rule.filter_problem.empty();
}

}  // namespace

Selection select_event(const Schema& event, const Application& application,
                       std::span<AppliedRule> rules, std::span<const std::string> variables,
                       ApplicationFilters& filters, std::set<std::string>& problems) {
  constexpr size_t max_problems = 20;
  Selection selection;
  std::vector<filter::Filter> fitting;
  for (AppliedRule& rule : rules) {
    if (!rule.enabled || !rule.matches(event)) continue;
    rule.matched = true;
    const auto mismatch = rule.filter ? check_fit(*rule.filter, event, variables) : std::nullopt;
    if (!rule.filter || follows_its_beginning(event, application, rule, variables)) {
      selection.is_wanted = true;
    } else if (!mismatch) {
      rule.filter_fits = true;
      fitting.push_back(*rule.filter);
      selection.filtering_rules.push_back(&rule - rules.data());
    } else if (mismatch->lacks_a_name) {
      rule.note_filter_problem(mismatch->reason);
    } else if (problems.size() < max_problems) {
      problems.insert(rule.describe_filter_problem(mismatch->reason));
    }
  }
  if (selection.is_wanted || fitting.empty()) return {selection.is_wanted};
  try {
    selection.filter = filters.compile(fitting, filter::application_scope(event, variables));
    selection.is_wanted = true;
  } catch (const Error& error) {
    if (problems.size() < max_problems) {
      problems.insert(fmt::format("cannot record {}: {}", in_quotes(event.name), error.what()));
    }
  }
  return selection;
}

void check_against_known_events(std::span<const RuleSpec> specs, const ApplicationMap& applications,
                                Notes& notes) {
  std::string refusal;
  size_t unusable = 0;
  for (const RuleSpec& spec : specs) {
    AppliedRule rule{{spec}};
    if (spec.domain != Domain::user || spec.filter.empty() ||
        !fits_no_known_event(rule, applications))
      continue;
    notes.push_back(rule.describe_filter_problem(rule.filter_problem));
    filter::keep_best_error(refusal, rule.filter_problem);
    unusable += spec.pattern.find('*') == std::string::npos ? 1 : 0;
  }
  if (unusable != 0 && unusable == specs.size()) throw UsageError(refusal);
}

}  // namespace tracer::sessiond
