#pragma once

// The names of events, and the options that narrow a rule.

#include <string>
#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// The names that are operands, or none if the switch `all` stands for them.
std::vector<std::string> read_event_names(const Arguments& arguments, std::string_view all);

std::vector<Option> rule_options();
std::vector<RuleSpec> read_rules(const Arguments& arguments, Domain domain,
                                 const std::vector<std::string>& patterns,
                                 RuleKind kind = RuleKind::tracepoint);

}  // namespace tracer::cli
