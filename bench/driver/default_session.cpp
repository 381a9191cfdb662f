#include "bench/driver/default_session.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "lib/base/error.h"

namespace tracer::bench {

DefaultSession::DefaultSession(const Contender& tracer, std::string name, const Arguments& rule)
    : tracer_(tracer), name_(std::move(name)) {
  tracer.control({"create", name_, "-o", tracer.environment().path(name_)});
  Arguments enable{"enable", "-u"};
  enable.insert(enable.end(), rule.begin(), rule.end());
  tracer.control(enable);
  tracer.control({"start"});
}

DefaultSession::~DefaultSession() {
  try {
    tracer_.control({"destroy", name_});
    std::filesystem::remove_all(tracer_.environment().path(name_));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

void DefaultSession::expect(uint64_t events) const {
  tracer_.control({"stop", name_});
  const auto totals =
      nlohmann::json::parse(tracer_.control({"status", name_, "--json"})).at("totals");
  const auto stats = nlohmann::json::parse(tracer_.control({"stats", name_, "--json"}));
  uint64_t kept = totals.at("events");
  for (const auto& row : stats.at("aggregates")) kept += row.at("count").get<uint64_t>();
  if (kept < events || totals.at("lost_events") != 0)
    fail("tracer kept {} of {} events; run again on a quieter machine", kept, events);
}

}  // namespace tracer::bench
