#pragma once

#include <tracer/abi/event.h>

#include "libtracer/channel.h"
#include "libtracer/filter.h"
#include "libtracer/vector.h"

namespace tracer::library {

// One ring that records an event, and under which id; or the word that a variable is.
struct Target {
  [[nodiscard]] int64_t* words() const { return variables == nullptr ? nullptr : variables->words; }

  const Channel* channel;
  uint32_t id;
  uint32_t link;  // the daemon that asked for it
  const Filter* filter;
  const VariablePage* variables;
};

struct EventType;
struct Targets;

// Writes an event, and leaves the read section.
using Route = void (*)(const Targets& targets, const char* arguments, uint64_t ip);

// Never changed once it is published.
struct Targets {
  Route route = nullptr;
  Route if_accepted = nullptr;  // where `route` continues, if it only runs the one target's filter
  const EventType* type = nullptr;
  Target first{};  // a copy, which saves the fast routes a load
  Vector<Target> all{};
};

// A run of scalars in the arguments, and the slice that follows it.
struct Step {
  uint16_t scalar_bytes;
  uint8_t shape;
  uint8_t element_size;
  uint32_t length;
};

// What a handle points to. All descriptors with the same name and fields share one. It is never
// freed, so a handle stays valid in a module that is being unloaded.
struct EventType {
  // False if memory ran out, or if the descriptor is not one that this library understands.
  static bool encode_schema(const tracer_event& event, Bytes& schema);
  static EventType* create_for(const tracer_event& event, const Bytes& schema);

  // Replaces the targets that one daemon asked for, and switches the descriptors on or off.
  void retarget(uint32_t link, std::span<const Target> wanted);

  void add_descriptor(tracer_event& event);

  const Targets* targets = &no_targets;  // read under RCU
  uint32_t trailing_bytes = 0;           // of scalars after the last step
  uint16_t role = TRACER_ROLE_EVENT;
  Vector<Step> steps;

  // Probes do not look at these.
  Bytes schema;
  Vector<tracer_event*> descriptors;

  static const Targets no_targets;
};

}  // namespace tracer::library
