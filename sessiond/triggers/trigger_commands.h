#pragma once

#include "sessiond/triggers/engine.h"

namespace tracer::sessiond::triggers {

// Carries out one client's commands on triggers.

class TriggerCommands {
 public:
  TriggerCommands(SessionRegistry& sessions, Engine& engine, Credentials user);

  command::TriggerDone add(const command::AddTrigger& request);
  command::TriggerDone remove(const command::RemoveTrigger& request);
  command::Triggers list() { return {engine_.statuses(user_.uid)}; }
  command::TriggerDone listen(const command::Listen& request);

  // Null unless the client has asked to listen.
  [[nodiscard]] Listener* listener() const { return listener_.get(); }

 private:
  [[nodiscard]] Credentials owner_for(uint32_t uid) const;

  SessionRegistry& sessions_;
  Engine& engine_;
  Credentials user_;
  std::shared_ptr<Listener> listener_;
};

}  // namespace tracer::sessiond::triggers
