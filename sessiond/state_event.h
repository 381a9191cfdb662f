#pragma once

#include "lib/protocol/schema.h"

namespace tracer::sessiond {

// An event that the daemon itself records, in a trace's state stream.
struct StateEvent {
  const Schema* schema;  // lives as long as the daemon
  std::string fields;    // as in a record: without padding, and each string ended by a NUL
};

template <typename... Values>
StateEvent make_state_event(const Schema& schema, const Values&... values) {
  StateEvent event{&schema, {}};
  [[maybe_unused]] const auto append = [&]<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      event.fields.append(value.c_str(), value.size() + 1);
    } else {
      event.fields.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  };
  (append(values), ...);
  return event;
}

}  // namespace tracer::sessiond
