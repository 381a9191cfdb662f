#pragma once

#include <string>

#include "lib/base/fd.h"

namespace tracer {

// One session daemon's place in the file system.
struct Instance {
  std::string run_folder;     // sockets, lock and log
  std::string traces_folder;  // where a trace goes when no output is named

  // The instance that this process would start: TRACER_HOME's, else the system's for root and
  // one in HOME for anyone else.
  static Instance own();

  // The instance to send commands to: the own one, unless that is not running and this user may
  // command a running system daemon.
  static Instance for_commands();

  // Empty if no daemon listens. Throws if one does but refuses, or belongs to another user.
  [[nodiscard]] Fd connect() const;
};

}  // namespace tracer
