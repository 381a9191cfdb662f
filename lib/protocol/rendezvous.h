#pragma once

// How applications and daemons find each other. Lean: libtracer uses it too.

#include <cstdint>
#include <string_view>

#include "lib/base/hash.h"

namespace tracer::rendezvous {

constexpr const char* home_variable = "TRACER_HOME";
constexpr const char* system_folder = "/run/tracer";
constexpr const char* folder_in_home = ".tracer";  // under TRACER_HOME or HOME
constexpr const char* command_socket = "commands";
constexpr const char* application_socket = "applications";

// An application binds an abstract datagram socket, its doorbell, with this name: the instance's
// key, its user and a random number. A daemon that starts rings those that wait for it.
constexpr const char* doorbell_format = "tracer-doorbell/%llx/%u/%llx";
constexpr uint64_t default_instance_key = 0;  // TRACER_HOME is not set

// Ignores slashes, so that "a//b/" names the same instance as "a/b".
constexpr uint64_t instance_key(std::string_view run_folder) {
  uint64_t hash = empty_hash;
  for (const char character : run_folder) {
    if (character != '/') hash = hash_byte(hash, character);
  }
  return hash;
}

}  // namespace tracer::rendezvous
