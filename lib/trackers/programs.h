#pragma once

#include "lib/trackers/threads.h"

namespace tracer::trackers {

struct ProgramArguments {
  static constexpr std::string_view names = "tracer:arguments,tracer_state:arguments";
  int32_t pid = -1;
  const ctf::Value* arguments = nullptr;
  TRACKER_FIELDS(pid, arguments)
};

// Each process's command line, and the processes that crash or fail.
class Programs final : public Tracker {
 public:
  struct Failure {
    ThreadId process;
    int32_t status;  // as wait() gives it
    uint64_t time_ns;
  };

  explicit Programs(Machine& machine);

  void archive(Archive& archive) override { archive(failures); }

  std::vector<Failure> failures;

 private:
  struct Exit;

  void on_arguments(const Event& event, const ProgramArguments& program);
  void on_exit(const Event& event, const Exit& exit);
  void on_fork(const Thread& parent, Thread& child);

  Threads& threads_ = machine_.use<Threads>();
};

// A command line that is too long for a sentence, cut down to its program and the files it names.
std::string brief_arguments(const std::string& arguments);

}  // namespace tracer::trackers
