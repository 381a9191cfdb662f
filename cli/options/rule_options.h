#pragma once

// The names of events, and the options that narrow a rule.

#include <optional>
#include <string>
#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// The names that are operands, or none if the switch `all` stands for them.
std::vector<std::string> read_event_names(const Arguments& arguments, std::string_view all);

std::vector<Option> rule_options();

// Why no event can have a name that the pattern matches, if that is so.
std::optional<std::string> why_no_event_has(const std::string& pattern, Domain domain);
// Such as a word processor puts in place of ASCII.
bool has_typographic_mark(std::string_view word);
std::vector<RuleSpec> read_rules(const Arguments& arguments, Domain domain,
                                 const std::vector<std::string>& patterns,
                                 RuleKind kind = RuleKind::tracepoint);

}  // namespace tracer::cli
