#pragma once

// What triggers do with sessions, as their owner. The caller holds the command lock.

#include <optional>

#include "sessiond/session/session_commands.h"
#include "sessiond/triggers/trigger.h"

namespace tracer::sessiond::triggers {

// A failure is an outcome too.
Outcome execute(const ActionSpec& action, SessionCommands& sessions);

// A buffer usage condition. It matches on reaching the level, and then not again until the usage
// has been well below it.
class UsageWatch {
 public:
  std::optional<Match> poll(const ConditionSpec& condition, SessionCommands& sessions);

 private:
  bool is_above_ = false;
};

// Why a condition or an action could not work now, or nothing.
std::string obstacle_to(const ConditionSpec& condition, SessionCommands& sessions);
std::string obstacle_to(const ActionSpec& action, SessionCommands& sessions);

}  // namespace tracer::sessiond::triggers
