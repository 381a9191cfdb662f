#pragma once

#include "lib/analyses/analysis.h"
#include "lib/trackers/path.h"

namespace tracer::analyses {

// An analysis that explains periods of time by the history.
class HistoryAnalysis : public Analysis {
 public:
  using Analysis::Analysis;

 protected:
  struct Holder {
    uint64_t time_ns = 0;
    int8_t priority = 0;
  };
  using Holders = std::unordered_map<ThreadId, Holder>;

  // The segments of a path that share a thread, a state, a call and a source.
  struct Share {
    Interval example{};
    uint64_t time_ns = 0;
    uint64_t count = 0;
  };
  struct PathSummary {
    uint64_t duration_ns = 0;
    uint64_t segments = 0;
    StateTimes times{};
    std::vector<Share> shares;  // the largest first
    Holders preemptors;
  };

  // Has the model keep a history with all that explains a wait.
  void keep_paths();
  void add_holders(Holders& holders, const Segment& wait) const;
  // `visit` sees each segment too, from the last to the first.
  PathSummary summarize(const Period& period,
                        const std::function<void(const Segment&)>& visit = {}) const;

  [[nodiscard]] Table tabulate(const Holders& holders, std::string_view key,
                               std::string_view title = "") const;
  [[nodiscard]] Table tabulate(const PathSummary& path, std::string_view key,
                               std::string_view title = "") const;
  // What the CPU did longest: "ran hog (12) for 3.1 ms". Empty if there is no holder.
  [[nodiscard]] std::string main_holder(const Holders& holders) const;
  // "301 ms (72%) went to waiting for backend (157), which was running". `own` is whose path it is.
  [[nodiscard]] std::string main_cause(const PathSummary& path, ThreadId own) const;
};

}  // namespace tracer::analyses
