#pragma once

// The events that an event-rule-matches condition watches, as add-trigger spells them.

#include "cli/parser/arguments.h"
#include "lib/protocol/model.h"

namespace tracer::cli {

// `arguments` are those of the condition alone.
RuleSpec read_trigger_rule(const Arguments& arguments);

// The shortest --type that means this kind of rule.
std::string_view type_name(const RuleSpec& rule);

}  // namespace tracer::cli
