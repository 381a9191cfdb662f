#pragma once

// What triggers do with sessions, as their owner.

#include <optional>

#include "sessiond/session/session_registry.h"
#include "sessiond/triggers/trigger.h"

namespace tracer::sessiond::triggers {

struct OwnedSessions {
  SessionRegistry& registry;
  Credentials owner;

  [[nodiscard]] std::shared_ptr<Session> find(const std::string& name) const {
    return registry.find(name, owner.uid);
  }
};

// A failure is an outcome too.
Outcome execute(const ActionSpec& action, const OwnedSessions& sessions);

// A buffer usage condition. It matches on reaching the level, and then not again until the usage
// has been well below it.
class UsageWatch {
 public:
  std::optional<Match> poll(const ConditionSpec& condition, const OwnedSessions& sessions);

 private:
  bool is_above_ = false;
};

// Why a condition or an action could not work now, or nothing.
std::string problem_with(const ConditionSpec& condition, const OwnedSessions& sessions);
std::string problem_with(const ActionSpec& action, const OwnedSessions& sessions);

}  // namespace tracer::sessiond::triggers
