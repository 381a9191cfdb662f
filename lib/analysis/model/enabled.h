#pragma once

#include <bitset>
#include <set>
#include <unordered_set>

#include "lib/analysis/model/event_roles.h"

namespace tracer::analysis {

// What was recorded: the events that were enabled, whether or not any happened, and of whom.
struct Enabled {
  explicit Enabled(const std::string& folder);

  [[nodiscard]] bool has(Role role) const { return roles[static_cast<size_t>(role)]; }
  [[nodiscard]] bool has_all_calls() const {
    return events.contains("syscall_entry_unknown") || events.contains("sys_unknown");
  }

  std::bitset<64> roles;
  std::set<std::string> events;
  std::set<std::string> spans;
  std::set<std::string> hosts;
  bool kernel_names_threads = false;     // by a context
  bool has_timed_calls = false;          // whose exits need no entry
  bool is_partial = false;               // only some threads were recorded
  std::unordered_set<int32_t> followed;  // some of those

 private:
  void read_scope(const std::string& folder);
};

}  // namespace tracer::analysis
