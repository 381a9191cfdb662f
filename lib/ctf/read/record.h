#pragma once

#include <functional>

#include "lib/ctf/read/trace_class.h"
#include "lib/ctf/read/value.h"

namespace tracer::ctf {

// An event, or a loss that ended at this time.
struct Record {
  const EventClass* type = nullptr;  // null for a loss
  uint64_t time_ns = 0;              // on the trace's own clock; 0 if it has none
  int64_t wall_ns = 0;               // from the epoch
  int32_t cpu = -1;
  uint64_t lost_events = 0;
  uint64_t lost_packets = 0;
  uint64_t lost_since_ns = 0;
};

struct Contents {
  Siblings contexts;  // of the packet, the stream and the event
  Siblings fields;
};

struct Warning {
  std::string file;
  uint64_t offset = 0;
  std::string text;
};

struct ReadOptions {
  // For a further pass, which would only repeat them.
  void drop_warnings() {
    warn = [](const Warning&) {};
  }

  uint64_t begin_ns = 0;
  uint64_t end_ns = UINT64_MAX;  // inclusive
  std::function<void(const Warning&)> warn = [](const Warning&) {};
  bool is_ordered = true;   // otherwise one stream comes after another, which is quicker
  bool is_growing = false;  // all files are opened at once, and a last packet may be incomplete
  std::function<bool(const std::string&)> wants_file = {};  // by path
};

}  // namespace tracer::ctf
