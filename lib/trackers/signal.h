#pragma once

#include <type_traits>
#include <vector>

namespace tracer::trackers {

template <typename Member, typename Class>
Class* class_of(Member Class::*);
template <auto Member>
using ClassOf = std::remove_pointer_t<decltype(class_of(Member))>;

// Calls the member functions that were connected to it, in that order.
template <typename... Arguments>
class Signal {
 public:
  template <auto Method>
  void connect(ClassOf<Method>* receiver) {
    slots_.push_back({receiver, [](void* self, Arguments... arguments) {
                        (static_cast<ClassOf<Method>*>(self)->*Method)(arguments...);
                      }});
  }

  void operator()(Arguments... arguments) const {
    for (const Slot& slot : slots_) slot.call(slot.receiver, arguments...);
  }

 private:
  struct Slot {
    void* receiver;
    void (*call)(void*, Arguments...);
  };

  std::vector<Slot> slots_;
};

}  // namespace tracer::trackers
