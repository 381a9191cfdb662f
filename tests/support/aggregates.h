#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/sandbox.h"

namespace tracer::test {

// The rows of `tracer stats --json`, each under its event and the values of its key, joined by
// spaces in the order of the key's names. The overflow is under "overflow".
inline std::map<std::string, nlohmann::json> read_aggregates(Sandbox& sandbox, int rule = 1) {
  std::map<std::string, nlohmann::json> rows;
  const auto all = nlohmann::json::parse(sandbox.tracer_ok({"stats", "--json"}).out);
  for (const nlohmann::json& row : all.at("aggregates")) {
    if (row.at("rule") != rule) continue;
    std::string name = row.at("overflow") ? "overflow" : row.at("event");
    for (const nlohmann::json& value : row.at("key"))
      name += ' ' + (value.is_string() ? value.get<std::string>() : value.dump());
    rows[name] = row;
  }
  return rows;
}

using Counts = std::map<std::string, uint64_t>;

inline Counts read_counts(Sandbox& sandbox, int rule = 1) {
  Counts counts;
  for (const auto& [name, row] : read_aggregates(sandbox, rule)) counts[name] = row.at("count");
  return counts;
}

}  // namespace tracer::test
