#include "cli/options/rule_options.h"

#include <algorithm>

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

// Names are made of C identifiers, which may hold letters beyond ASCII but no punctuation.
std::optional<std::string> why_no_event_has(const std::string& pattern, Domain domain) {
  const auto is_allowed = [](unsigned char letter) {
    return isalnum(letter) != 0 || letter >= 0x80 ||
           std::string_view("_:*\\.$-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!std::ranges::all_of(pattern, is_allowed) || pattern.starts_with('-') ||
      has_typographic_mark(pattern)) {
    return fmt::format("no event can be named {}; quote a filter, and put each command on a line",
                       in_quotes(pattern));
  }
  if (domain == Domain::kernel || pattern.find_first_of(":*") != std::string::npos)
    return std::nullopt;
  return fmt::format("no event can be named {}, since an application's are PROVIDER:NAME",
                     in_quotes(pattern));
}

bool has_typographic_mark(std::string_view word) {
  // The space that does not break, the dashes, the minus sign, and the quotes but the apostrophe.
  for (const char* mark : {"\u00a0", "\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2212",
                           "\u2018", "\u201a", "\u201c", "\u201d", "\u201e", "\u00ab", "\u00bb"}) {
    if (word.find(mark) != std::string_view::npos) return true;
  }
  return false;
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
