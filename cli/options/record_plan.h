#pragma once

#include <string>
#include <vector>

#include "cli/parser/arguments.h"
#include "lib/protocol/commands.h"

namespace tracer::cli {

// What to record in one domain.
struct DomainPlan {
  ChannelSpec channel;
  std::vector<RuleSpec> rules;
  std::vector<std::string> contexts;
  Backend backend = Backend::automatic;
};

// What the options of `record` ask for.
struct RecordPlan {
  std::vector<DomainPlan> domains;
  command::SetVariables variables;                  // without the session's name
  std::vector<std::string> optional_patterns = {};  // no warning if no application has these
};

RecordPlan read_record_plan(const Arguments& arguments);

}  // namespace tracer::cli
