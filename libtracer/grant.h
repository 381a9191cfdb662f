#pragma once

#include <cstdint>

namespace tracer::library {

// Something that a daemon gave this process, and names by a handle. Probes do not look at this.
struct Grant {
  enum class Kind : uint8_t { channel, filter, variables, table };

  uint64_t handle = 0;
  Kind kind = Kind::channel;
  bool inherited = true;  // a forked child may go on using it
  bool confirmed = true;  // false after a fork or a pause, until its daemon names it again
};

}  // namespace tracer::library
