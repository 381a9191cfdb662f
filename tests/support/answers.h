#pragma once

// For looking at what `tracer analyze --json` says.

#include <nlohmann/json.hpp>

#include "lib/base/error.h"

namespace tracer::test {

using Json = nlohmann::json;

// The first row with that value; throws if there is none.
inline Json row_with(const Json& rows, const std::string& key, const Json& value) {
  for (const Json& row : rows) {
    if (row.at(key) == value) return row;
  }
  fail("no row has {} = {}: {}", key, value.dump(), rows.dump());
}

// Throws if the path has a gap.
inline uint64_t time_on_path(const Json& answer, const std::string& comm,
                             const std::string& state) {
  uint64_t total = 0;
  uint64_t at = answer.at("start_ns");
  for (const Json& segment : answer.at("segments")) {
    if (segment.at("start_ns") != at) fail("the path has a gap before {}", segment.dump());
    at = segment.at("end_ns");
    if (segment.at("comm") == comm && segment.at("state") == state)
      total += at - segment.at("start_ns").get<uint64_t>();
  }
  if (at - answer.at("start_ns").get<uint64_t>() != answer.at("duration_ns"))
    fail("the path ends early");
  return total;
}

}  // namespace tracer::test
