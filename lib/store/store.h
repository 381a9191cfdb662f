#pragma once

#include "lib/store/index_file.h"
#include "lib/store/overview.h"
#include "lib/store/span_table.h"

namespace tracer::store {

// What to do with the trace's index.
enum class Use : uint8_t { reuse, rebuild, none };

// Calls `work(use)`, and again with a new index or none if that one fails.
template <typename Work>
auto retry(Use use, const Work& work) {
  for (;;) {
    try {
      return work(use);
    } catch (const trackers::IndexFailure& failure) {
      use = failure.is_damage && use == Use::reuse ? Use::rebuild : Use::none;
    }
  }
}

// Every model that a store fills or resumes has these, so that all give the same ids.
void use_all_trackers(trackers::Model& model);

// Is called now and then. It may throw to stop the work.
using OnProgress = std::function<void(const ctf::Reader&)>;

// Gives a model the records up to `last_ns`, without finishing it. False if none came later.
bool feed(trackers::Model& model, ctf::Reader& reader, uint64_t last_ns,
          const OnProgress& on_progress);

// What one pass over a trace leaves for later questions: the history, the spans, an overview, and
// checkpoints of the trackers. For a large trace it is kept as an index.
class Store {
 public:
  // It is filled at once if the trace has a good index.
  Store(const trace::Trace& trace, Use use);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  [[nodiscard]] bool is_filled() const { return is_filled_; }
  // Whether filling it is worth the time for the sake of later questions alone.
  [[nodiscard]] bool would_keep() const { return !is_filled_ && is_index_; }

  // Reads the whole trace into a new model, and finishes that.
  void fill(trackers::Model& model, ctf::ReadOptions reading, const OnProgress& on_progress);
  // The same with a model of its own, and without giving warnings.
  void fill_aside(unsigned threads, const OnProgress& on_progress);

  // Brings a new model to a point before `time_ns`, at the worst the start, and gives the reader
  // that goes on from there. It repeats the warnings up to that point.
  std::unique_ptr<ctf::Reader> resume(trackers::Model& model, uint64_t time_ns,
                                      const ctf::ReadOptions& reading);
  // No wait for a CPU that goes on at `time_ns` began before this.
  [[nodiscard]] uint64_t ready_before(uint64_t time_ns) const;

  // The rest need it filled. This tells a model what was known at the trace's end.
  void load_outcome(trackers::Model& model) const;
  [[nodiscard]] bool has_warnings() const;
  [[nodiscard]] const SpanTable& spans() const;
  Overview& overview();

 private:
  struct Checkpoint;
  struct Contents;

  bool open_index();
  [[nodiscard]] const Checkpoint* checkpoint_before(uint64_t time_ns) const;
  void keep(trackers::Model& model, const std::string& first_fingerprint, uint64_t began_ns);

  const trace::Trace& trace_;
  IndexPlace place_;
  std::shared_ptr<trackers::PageFile> file_;
  std::unique_ptr<Contents> contents_;
  bool is_index_ = false;
  bool is_filled_ = false;
};

}  // namespace tracer::store
