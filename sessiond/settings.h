#pragma once

// What the user has asked of a session. It is plain data: a command changes a copy, and the copy
// replaces the original only if all of the command was good.

#include <map>

#include "lib/filter/filter.h"
#include "lib/protocol/commands.h"
#include "lib/protocol/schema.h"
#include "sessiond/tracker.h"

namespace tracer::sessiond {

struct Rule {
  RuleSpec spec;
  bool enabled = true;
  bool matched = false;
  bool is_checked = false;                    // a kernel rule is, against what the kernel has
  std::string why_empty = {};                 // if that found nothing
  std::optional<filter::Filter> filter = {};  // `spec.filter`, parsed
  std::string filter_engine = {};
  std::string filter_problem = {};  // with a matching event, the first that cannot take the filter
  bool filter_fits = false;         // some matching event can

  // Keeps the first, or else the first that suggests a name.
  void note_filter_problem(const std::string& problem);
  [[nodiscard]] std::string describe_filter_problem(const std::string& problem) const;

  [[nodiscard]] bool matches_name(const Schema& event) const;
  [[nodiscard]] bool excludes(const Schema& event) const;
  [[nodiscard]] bool allows_level(const Schema& event) const;
  [[nodiscard]] bool matches(const Schema& event) const {
    return matches_name(event) && allows_level(event) && !excludes(event);
  }
};

struct Channel {
  ChannelSpec spec;
  uint32_t stream_class = 0;
  bool enabled = true;
  bool has_started = false;  // its contexts are then in the metadata
  std::vector<std::string> contexts;
  std::vector<Rule> rules;
};

using Notes = std::vector<std::string>;

struct Settings {
  void apply(const command::EnableChannel& request, Notes& notes);
  void apply(const command::DisableChannel& request, Notes& notes);
  void apply(const command::EnableRules& request, Notes& notes);
  void apply(const command::DisableRules& request, Notes& notes);
  void apply(const command::AddContext& request, Notes& notes);
  void apply(const command::Track& request, Notes& notes);
  void apply(const command::ScheduleRotation& request);

  [[nodiscard]] bool uses(Domain domain) const;
  [[nodiscard]] const Tracker& tracker(Domain domain, const std::string& attribute) const;

  Backend backend = Backend::automatic;
  bool snapshot_mode = false;  // fixed at creation
  SnapshotOutput snapshot_output;
  RotationSchedule rotation;
  std::vector<Channel> channels;
  std::map<std::pair<Domain, std::string>, Tracker> trackers;

 private:
  Channel* find(Domain domain, const std::string& name);
  Channel& require(Domain domain, const std::string& name);
  Channel& named_or_default(Domain domain, const std::string& name);
  Channel& add(const ChannelSpec& spec);
};

// The names of sessions, channels and snapshots become file names. `what` says which it is.
void check_name(std::string_view what, const std::string& name);

}  // namespace tracer::sessiond
