#pragma once

#include "sessiond/triggers/engine.h"

namespace tracer::sessiond::triggers {

// Carries out one client's commands on triggers. All but listen() need the command lock.
class TriggerCommands {
 public:
  TriggerCommands(State& state, Engine& engine, Credentials user);

  command::TriggerDone add(const command::AddTrigger& request);
  command::TriggerDone remove(const command::RemoveTrigger& request);
  command::Triggers list() { return {engine_.statuses(user_.uid)}; }
  command::TriggerDone listen(const command::Listen& request);

  // Null unless the client has asked to listen.
  [[nodiscard]] Listener* listener() const { return listener_.get(); }

 private:
  [[nodiscard]] Credentials owner_for(uint32_t uid) const;
  [[nodiscard]] std::vector<std::string> names_of(uint32_t owner) const;
  void choose_name(TriggerSpec& spec, uint32_t owner) const;
  std::shared_ptr<Variables> bind_variables(TriggerSpec& spec, SessionCommands& sessions);

  State& state_;
  Engine& engine_;
  Credentials user_;
  std::shared_ptr<Listener> listener_;
};

}  // namespace tracer::sessiond::triggers
