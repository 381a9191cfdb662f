#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracer::sessiond {

// The socket on which an instrumented process in this network namespace waits for a daemon.
struct Doorbell {
  std::string name;
  bool same_instance = false;  // it has this daemon's TRACER_HOME, or like it has none
  uint32_t uid = 0;

  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool ring() const;
};

std::vector<Doorbell> find_doorbells();

// Remembers the instance, before the daemon leaves the directory that TRACER_HOME is relative to.
void set_doorbell_instance(const std::string& run_folder);

}  // namespace tracer::sessiond
