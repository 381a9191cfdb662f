#pragma once

#include <map>
#include <unordered_set>

#include "lib/analysis/model/model.h"
#include "lib/analysis/result/result.h"
#include "lib/analysis/result/worst.h"

namespace tracer::analysis {

// What the user wants to know, beyond the kind.
struct Question {
  uint64_t begin_ns = 0;
  uint64_t end_ns = UINT64_MAX;
  std::set<int64_t> tids = {};
  std::vector<std::string> comms = {};  // patterns
  size_t most_rows = 10;                // of a table of totals
  size_t most_cases = 10;               // of a table of worst cases
  std::string span = {};
  std::optional<uint64_t> span_id = {};
  std::string job_start = {};
  std::string job_end = {};
  std::optional<uint64_t> deadline_ns = {};

  [[nodiscard]] bool names_threads() const { return !tids.empty() || !comms.empty(); }
};

// What the analyses of one pass share.
struct Study {
  // The part of the trace that the question is about.
  [[nodiscard]] uint64_t window_begin() const;
  [[nodiscard]] uint64_t window_end() const;

  Model& model;
  const Enabled& enabled;
  const Question& question;
  std::string folder;
  std::unordered_set<ThreadId> named = {};  // whose last name --comm matches
};

// One kind of answer. It listens to the model, and then sums up.
class Analysis : public Observer {
 public:
  explicit Analysis(const Study& shared)
      : study(shared), question(shared.question), world(shared.model.world()) {}

  // Throws if the question has no answer in this trace.
  virtual void conclude(Result& result) = 0;

 protected:
  [[nodiscard]] bool wants(ThreadId thread) const {
    return (question.tids.empty() || question.tids.contains(world.identities[thread].tid)) &&
           (question.comms.empty() || study.named.contains(thread));
  }
  [[nodiscard]] bool is_in_window() const {
    return world.now_ns >= question.begin_ns && world.now_ns <= question.end_ns;
  }
  [[nodiscard]] bool counts(ThreadId thread) const { return is_in_window() && wants(thread); }

  // How much of the time from then until now lies in the window.
  [[nodiscard]] uint64_t clipped(uint64_t since_ns) const {
    const uint64_t end = std::min(world.now_ns, question.end_ns);
    return end - std::min(end, std::max(since_ns, question.begin_ns));
  }

  [[nodiscard]] Cell tid(ThreadId thread) const;
  [[nodiscard]] Cell pid(ThreadId thread) const;
  [[nodiscard]] Cell comm(ThreadId thread) const { return world.name_of(thread); }
  // Empty for no name.
  [[nodiscard]] Cell text(Name name) const { return name == 0 ? Cell() : world.names[name]; }
  // "shop (1234)"
  [[nodiscard]] std::string label(ThreadId thread) const;

  // The entries of a map with the highest scores, as many as a table of totals takes.
  template <typename Map, typename Score>
  std::vector<const typename Map::value_type*> leading(const Map& map, Table& table,
                                                       Score score) const {
    Worst<const typename Map::value_type*> worst(question.most_rows);
    for (const auto& entry : map) worst.offer(score(entry.second), [&] { return &entry; });
    std::vector<const typename Map::value_type*> entries;
    for (const auto& kept : worst.take()) entries.push_back(kept.item);
    table.omitted = map.size() - entries.size();
    return entries;
  }

  const Study& study;
  const Question& question;
  World& world;
};

// A map of totals that stops growing: further keys share the total of the default key.
template <typename Key, typename Total>
class Totals : public QuickMap<Key, Total> {
 public:
  static constexpr size_t most = 50'000;

  Total& of(const Key& key) {
    if (Total* found = this->find(key)) return *found;
    is_full_ |= this->size() >= most;
    return (*this)[is_full_ ? Key{} : key];
  }
  void note_limit(Result& result, std::string_view what) const {
    if (!is_full_) return;
    result.notes.push_back("after the first " + std::to_string(most) + ", " + std::string(what) +
                           " share one row; --tid, --comm or --begin narrow the question");
  }

 private:
  bool is_full_ = false;
};

// Two numbers as one key.
inline uint64_t pair_of(uint32_t high, uint32_t low) { return uint64_t{high} << 32U | low; }
inline uint32_t high_of(uint64_t pair) { return static_cast<uint32_t>(pair >> 32U); }
inline uint32_t low_of(uint64_t pair) { return static_cast<uint32_t>(pair); }

// Columns PREFIXmean_ns, p50, p90, p99 and max, and their cells for the last row.
void add_latency_columns(Table& table, const std::string& prefix = "");
void add_latency_cells(Table& table, const Distribution& values);
// A column STATE_ns for each state.
void add_state_columns(Table& table);
void add_state_cells(Table& table, const StateTimes& times);

// "asleep on a timer"
std::string_view describe(State state);

std::unique_ptr<Analysis> make_cpu_analysis(const Study& study);
std::unique_ptr<Analysis> make_sched_analysis(const Study& study);
std::unique_ptr<Analysis> make_syscall_analysis(const Study& study);
std::unique_ptr<Analysis> make_span_analysis(const Study& study);
std::unique_ptr<Analysis> make_path_analysis(const Study& study);
std::unique_ptr<Analysis> make_io_analysis(const Study& study);
std::unique_ptr<Analysis> make_fault_analysis(const Study& study);
std::unique_ptr<Analysis> make_file_analysis(const Study& study);
std::unique_ptr<Analysis> make_job_analysis(const Study& study);

}  // namespace tracer::analysis
