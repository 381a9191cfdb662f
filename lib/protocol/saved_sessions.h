#pragma once

#include <string>

#include "lib/protocol/instance.h"
#include "lib/protocol/rendezvous.h"

namespace tracer {

// The system's run folder does not outlast a reboot.
inline std::string saved_sessions_folder(const Instance& instance) {
  return instance.run_folder == rendezvous::system_folder ? "/etc/tracer/sessions"
                                                          : instance.run_folder + "/sessions";
}

// Those in here are loaded and started with the daemon.
inline std::string automatic_sessions_folder(const Instance& instance) {
  return saved_sessions_folder(instance) + "/auto";
}

}  // namespace tracer
