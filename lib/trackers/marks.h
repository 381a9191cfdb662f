#pragma once

#include <set>

#include "lib/trackers/threads.h"

namespace tracer::trackers {

// Events that the user has named, with their threads.
class Marks final : public Tracker {
 public:
  explicit Marks(Machine& machine) : Tracker(machine) {
    machine.subscribe([this](const ctf::EventClass& type) -> Handler {
      // By the time of this handler, a switch has made another thread current.
      if (!names.contains(type.name) || type.name == SchedSwitch::names) return {};
      return [this](const Event& event) {
        if (const Thread* thread = threads_.of(event)) passed(*thread, event.record.type->name);
      };
    });
    threads_.switched_out.connect<&Marks::on_switch>(this);
  }

  std::set<std::string> names;
  Signal<const Thread&, const std::string&> passed;

 private:
  void on_switch(Cpu& /*cpu*/, Thread* previous, const SchedSwitch& /*change*/) {
    static const std::string name(SchedSwitch::names);
    if (previous != nullptr && names.contains(name)) passed(*previous, name);
  }

  Threads& threads_ = machine_.use<Threads>();
};

}  // namespace tracer::trackers
