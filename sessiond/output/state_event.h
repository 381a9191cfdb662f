#pragma once

#include "lib/schema/schema.h"

namespace tracer::sessiond {

// An event that the daemon itself records, in a trace's state stream.
struct StateEvent {
  const Schema* schema;  // lives as long as the daemon
  std::string fields;    // as in a record: without padding, and each string ended by a NUL
};

// A value for each field: a std::string for a string, and otherwise one of the field's size.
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

// When a state event was true, on the trace's clock. Only snapshots take notice.
struct Lifetime {
  uint64_t since = 0;
  uint64_t until = 0;  // 0: it still is
};

}  // namespace tracer::sessiond
