#include "sessiond/config/rule.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/filter/best_error.h"

namespace tracer::sessiond {
namespace {

constexpr size_t max_pattern_size = 255;

void check_pattern(const std::string& pattern) {
  if (pattern.empty() || pattern.size() > max_pattern_size || printable(pattern) != pattern) {
    fail_usage("the pattern {} is not 1 to {} printable bytes", in_quotes(pattern),
               max_pattern_size);
  }
}

bool names(std::string_view pattern, const Schema& event) {
  return glob_matches(pattern, event.name) || glob_matches(pattern, event.span_name());
}

}  // namespace

Rule make_rule(const RuleSpec& spec) {
  check_pattern(spec.pattern);
  std::ranges::for_each(spec.exclusions, check_pattern);
  Rule rule{spec};
  if (spec.filter.empty()) return rule;
  rule.filter.emplace(spec.filter);
  if (spec.domain == Domain::kernel) rule.filter->check_for_kernel();
  if (rule.filter->uses_duration() && spec.kind != RuleKind::syscall) {
    throw filter::FilterError(spec.filter, spec.filter.find("$duration"),
                              "only the rules of -k --syscall have a duration");
  }
  return rule;
}

void AppliedRule::note_filter_problem(const std::string& problem) {
  filter::keep_best_error(filter_problem, problem);
}

std::string Rule::describe_filter_problem(const std::string& problem) const {
  return fmt::format("rule {} has a {}", in_quotes(spec.pattern), problem);
}

bool Rule::matches_name(const Schema& event) const { return names(spec.pattern, event); }

bool Rule::excludes(const Schema& event) const {
  return std::ranges::any_of(spec.exclusions, [&](auto& pattern) { return names(pattern, event); });
}

bool Rule::allows_level(const Schema& event) const {
  return spec.level_match == LevelMatch::any || event.level == spec.level ||
         (spec.level_match == LevelMatch::at_least && event.level < spec.level);
}

}  // namespace tracer::sessiond
