#pragma once

#include "sessiond/application.h"
#include "sessiond/settings.h"

namespace tracer::sessiond {

// What a channel's rules make of one event type of an application.
struct Selection {
  bool is_wanted = false;
  std::shared_ptr<const ApplicationFilter> filter = {};  // null: every event is kept
  std::vector<size_t> filtering_rules = {};
};

// Marks the rules that match, and leaves with each the reason if its filter does not fit.
Selection select_event(const Schema& event, const Application& application, std::span<Rule> rules,
                       std::span<const std::string> variables, ApplicationFilters& filters,
                       std::set<std::string>& problems);

// Judges a new rule's filter by the events of the applications that run. If it fits none that the
// rule matches, that is an error for a rule that names one event, and a note for a pattern.
void check_against_known_events(const RuleSpec& spec,
                                const std::map<uint64_t, Application>& applications, Notes& notes);

}  // namespace tracer::sessiond
