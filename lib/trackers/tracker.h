#pragma once

#include "lib/trackers/model.h"

namespace tracer::trackers {

// Follows one thing on one machine. Its constructor names the trackers that it builds on and
// subscribes to its events, and it tells what it learns through Signals, at the model's time.
class Tracker {
 public:
  explicit Tracker(Machine& machine) : machine_(machine), model_(machine.model) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  virtual ~Tracker() = default;

  // Kernel events were lost. `cpu` is null if nobody knows where.
  virtual void on_loss(Cpu* /*cpu*/) {}
  virtual void finish() {}
  // All that it has learned, for a checkpoint. Only a new one is loaded.
  virtual void archive(Archive& archive) = 0;

 protected:
  // The method takes (const Event&, const Typed&).
  template <auto Method>
  void subscribe() {
    subscribe<Method>(Method);
  }

  Machine& machine_;
  Model& model_;

 private:
  template <auto Method, typename Self, typename Typed>
  void subscribe(void (Self::* /*method*/)(const Event&, const Typed&)) {
    machine_.subscribe([self = static_cast<Self*>(this)](const ctf::EventClass& type) {
      if (!matches<Typed>(*type.declaration)) return Handler();
      return decode<Typed>(
          type, [self](const Event& event, const Typed& typed) { (self->*Method)(event, typed); });
    });
  }
};

}  // namespace tracer::trackers
