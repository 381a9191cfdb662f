#pragma once

#include "sessiond/apps/application.h"
#include "sessiond/config/config.h"

namespace tracer::sessiond {

// What a channel's rules make of one event type of an application.
struct Selection {
  struct Tally {
    size_t rule;
    uint32_t event_number;
    std::shared_ptr<const ApplicationFilter> filter;
  };

  bool is_recorded = false;
  std::shared_ptr<const ApplicationFilter> filter = {};  // null: every event is kept
  std::vector<size_t> filtering_rules = {};
  std::vector<Tally> tallies = {};
};

// Marks the rules that match, and leaves with each the reason if its filter does not fit.
Selection select_event(const Schema& event, const Application& application,
                       std::span<AppliedRule> rules, std::span<const std::string> variables,
                       ApplicationFilters& filters, std::set<std::string>& problems);

// Judges new rules' filters by the events of the applications that run. One that fits none of its
// rule's events gives a note. It is an error if that holds for all, and no later event can match.
void check_against_known_events(std::span<const RuleSpec> specs, const ApplicationMap& applications,
                                Notes& notes);

}  // namespace tracer::sessiond
