#pragma once

#include <optional>
#include <unordered_map>

#include "lib/analysis/model/event_roles.h"
#include "lib/ctf/read/reader.h"

namespace tracer::analysis {

// Tells which thread an event happened in: by its contexts, or else by the latest sched_switch on
// its CPU. It must be shown the records in order. Unlike the Model it goes by tid and keeps no
// states, so what it learns in one pass holds in the next.
class ThreadTracker {
 public:
  struct Thread {
    std::optional<int64_t> pid = {};
    std::optional<int64_t> inner_tid = {};  // in its own pid namespace
    std::string name = {};
  };

  // The kernel's own id where the trace lets that be known, and otherwise the application's.
  std::optional<int64_t> observe(const ctf::Record& record, ctf::Reader& reader);

  // For another pass over the trace. What is known of the threads stays.
  void start_over() { running_.clear(); }

  [[nodiscard]] const std::unordered_map<int64_t, Thread>& all() const { return threads_; }

 private:
  struct Note {
    Role role;
    bool has_contexts;
    bool is_from_daemon;
  };

  void learn(Role role, const ctf::Record& record, ctf::Siblings fields);
  std::optional<int64_t> from_contexts(ctf::Siblings contexts, std::optional<int64_t> running);

  ctf::ClassNotes<Note> notes_;
  std::unordered_map<int32_t, int64_t> running_;  // by CPU
  std::unordered_map<int64_t, Thread> threads_;
};

}  // namespace tracer::analysis
