#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tracer::sessiond::triggers {

// One time that a condition held.
struct Match {
  uint64_t time_ns = 0;
  std::string details;  // members of a JSON object, without the braces
  bool is_read = true;  // false for an event that was only counted
  uint64_t number = 0;  // among the trigger's matches, from 1
};

// Most matches of a flood are never looked at, so each is described only on demand.
struct Matches {
  uint64_t count = 0;
  std::function<Match(uint64_t index)> describe;
};

// Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

}  // namespace tracer::sessiond::triggers
