#include "cli/options/rule_options.h"

#include "cli/options/log_level.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/filter/filter.h"

namespace tracer::cli {

std::vector<std::string> read_event_names(const Arguments& arguments, std::string_view all) {
  std::vector<std::string> names = arguments.operand_list();
  if (names.empty() && !arguments.has(all))
    arguments.fail_missing(fmt::format("event names or --{}", all));
  if (!names.empty() && arguments.has(all)) {
    fail_usage("--{} cannot be used with the name {}", all, in_quotes(names.front()));
  }
  return names;
}

std::vector<Option> rule_options() {
  return {{"exclude", 'x', "EVENTS", "Leave out the events that match these patterns",
           Option::Use::repeatable},
          {"loglevel", 0, "LEVEL", "Only events at least as severe as LEVEL, such as WARNING"},
          {"loglevel-only", 0, "LEVEL", "Only events of exactly this level"},
          {"filter", 'f', "EXPR",
           "Only events for which EXPR is true, such as 'size > 4096 && path == \"/tmp/*\"'"}};
}

std::vector<RuleSpec> read_rules(const Arguments& arguments, Domain domain,
                                 const std::vector<std::string>& patterns, RuleKind kind) {
  arguments.forbid_together("loglevel", "loglevel-only");
  RuleSpec rule{.domain = domain, .exclusions = arguments.list("exclude"), .kind = kind};
  // Parsed here too, so that a mistake is shown before any daemon starts.
  if (arguments.has("filter")) rule.filter = filter::Filter(arguments.value("filter")).text();
  // The kernel's events have no level.
  if (domain == Domain::user && arguments.has("loglevel")) {
    rule.level_match = LevelMatch::at_least;
    rule.level = parse_log_level(arguments.value("loglevel"), "--loglevel");
  } else if (domain == Domain::user && arguments.has("loglevel-only")) {
    rule.level_match = LevelMatch::exactly;
    rule.level = parse_log_level(arguments.value("loglevel-only"), "--loglevel-only");
  }
  std::vector<RuleSpec> rules;
  for (const std::string& pattern : patterns) {
    rule.pattern = pattern;
    rules.push_back(rule);
  }
  return rules;
}

}  // namespace tracer::cli
