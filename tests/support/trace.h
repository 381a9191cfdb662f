#pragma once

// Reads a trace through babeltrace2, so that no code of ours judges our own output.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tracer::test {

// Asking for a name that is not there throws.
struct Fields {
  [[nodiscard]] bool has(std::string_view name) const;
  // As babeltrace2 prints it: 7, 0x1F, "a\n", [ [0] = 1, [1] = 2 ], ( "red" : container = 1 ).
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  // Decimal or hexadecimal. A u64 above INT64_MAX keeps its bits.
  [[nodiscard]] int64_t number(std::string_view name) const;
  // A string without its quotes and escapes.
  [[nodiscard]] std::string text(std::string_view name) const;

  std::vector<std::pair<std::string, std::string>> all;  // in the trace's order
};

struct Event {
  std::string name;
  uint64_t time = 0;  // clock cycles: CLOCK_MONOTONIC nanoseconds
  int cpu = -1;
  Fields contexts;
  Fields fields;
};

struct Loss {
  uint64_t discarded_events = 0;
  uint64_t discarded_packets = 0;
};

struct Trace : Loss {
  // `pattern` is a glob.
  [[nodiscard]] std::vector<Event> named(std::string_view pattern) const;
  // Of `events`, in order.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<int64_t> numbers(std::string_view field = "number") const;

  std::vector<Event> events;  // without those in `state`
  std::vector<Event> state;   // tracer_state:* and lttng_statedump_*
};

// These throw if babeltrace2 fails, or warns of anything but a counted loss.
Trace read_trace(const std::string& folder);
// Through babeltrace2 2.1. Nothing if that cannot be fetched.
std::optional<Trace> read_ctf_2(const std::string& folder);
// Holds one event at a time, and leaves out those of `state`.
Loss for_each_event(const std::string& folder, const std::function<void(const Event&)>& visit);

}  // namespace tracer::test
