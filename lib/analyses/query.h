#pragma once

#include "lib/analyses/kind.h"

namespace tracer::analyses {

// Of the finding that a process crashed or failed, with which every result then begins.
constexpr std::string_view failure_kind = "failure";

// Any number of analyses of one trace, on one model and mostly in one pass. Others may come before:
// to fill the store, and for --comm, since a thread's name is the last that it had.
class Query {
 public:
  // Is called now and then, with the pass and the number of passes. It may throw to stop the work.
  using OnProgress = std::function<void(const ctf::Reader&, int, int)>;

  // The window of time is that of `reading`.
  Query(const std::string& folder, ctf::ReadOptions reading, Options options, store::Use use);

  [[nodiscard]] Context& context() { return context_; }
  Analysis& add(const Kind& kind) { return *(analyses_[&kind] = kind.make(context_)); }

  void run(const OnProgress& on_progress);

  // Throws if the kind has no answer. The result must not outlive this.
  Result result_of(const Kind& kind);
  // What bears on every result, such as loss and damage.
  [[nodiscard]] std::vector<std::string> caveats() const;
  // Into an open object.
  void describe_trace(JsonWriter& json) const;

 private:
  void find_named_threads(const store::OnProgress& on_progress);
  void replay(const store::OnProgress& on_progress);
  void add_machine_column(Table& table) const;

  Options options_;
  uint64_t warnings_ = 0;
  ctf::ReadOptions reading_;
  trace::Trace trace_;
  store::Store store_;
  Model model_{trace_};
  Context context_{trace_, model_, store_, options_};
  std::map<const Kind*, std::unique_ptr<Analysis>> analyses_;
};

}  // namespace tracer::analyses
