#pragma once

#include <optional>
#include <set>
#include <vector>

#include "cli/parser/arguments.h"
#include "lib/trace/event_filter.h"
#include "lib/trackers/event_owners.h"

namespace tracer::cli {

// --event, --exclude, --tid, --cpu and --filter.
std::vector<Option> selection_options();

class EventSelection {
 public:
  EventSelection(const Arguments& arguments, uint64_t begin_ns);

  // Whether it must see the records in order.
  [[nodiscard]] bool needs_order() const { return !tids_.empty(); }

  // A thread may have been switched in before the beginning, so then reading starts earlier.
  [[nodiscard]] ctf::ReadOptions adapt(ctf::ReadOptions options) const {
    if (needs_order()) options.begin_ns = 0;
    return options;
  }

  // Before the first record, and again for a trace that has grown.
  void set_trace(const trace::Trace& trace);

  // A loss is selected by its CPU alone, since nobody knows what it held.
  bool takes(const ctf::Record& record, ctf::Reader& reader) {
    return takes_all_ || judge(record, reader);
  }

  // Says why nothing may have been selected. Throws if the filter fitted no event.
  void explain() const;

 private:
  bool judge(const ctf::Record& record, ctf::Reader& reader);
  bool takes_thread(const ctf::Record& record, ctf::Reader& reader);
  bool takes_name(const std::string& name);

  std::vector<std::string> patterns_;
  std::vector<std::string> exclusions_;
  std::set<int64_t> tids_;
  std::set<int64_t> cpus_;
  std::optional<trace::EventFilter> filter_;
  uint64_t begin_ns_;
  bool takes_all_;
  ctf::ClassCache<bool> by_name_;
  std::set<std::string> names_seen_;
  std::optional<trackers::EventOwners> owners_;
  bool knows_a_thread_ = false;
};

}  // namespace tracer::cli
