#pragma once

#include "sessiond/kernel/backend/backend.h"
#include "sessiond/kernel/bpf/filter_code.h"
#include "sessiond/kernel/bpf/maps.h"

namespace tracer::sessiond::bpf {

// The code that times system calls and decides which of their events are written, for either back
// end. A table that never changes holds each call's plan, so calls share the code of a filter, and
// replacing a program replaces all of it at once.
class SyscallVerdicts {
 public:
  // What the program has at hand.
  struct Call {
    Address row;                         // 8 bytes: the call's place in the table
    Address duration;                    // 8 bytes for this code to write
    std::vector<kernel::Source> fields;  // as SyscallSelection numbers them
    Label if_rejected;
    Label if_busy;
  };

  explicit SyscallVerdicts(TextBuffers& texts) : texts_(texts) {}

  // Makes the table for the code that is written next, while `selection` lives. Returns false, and
  // does nothing, as long as every selection has been plain.
  bool prepare(const kernel::SyscallSelection& selection);
  [[nodiscard]] bool is_needed() const { return table_.has_value(); }

  // Goes on if the entry event is to be written.
  void on_entry(Generator& code, const Call& call) const;

  // For every exit, also of a task that is not being recorded.
  void stop_clock(Generator& code, const Call& call) const;
  // Goes on if the plain exit event is to be written. At `if_timed`, r0 is the timed one's id.
  void on_exit(Generator& code, const Call& call, Label if_timed) const;

 private:
  void load_plan(Generator& code, const Call& call, size_t offset, unsigned size) const;
  void decide(Generator& code, const Call& call, kernel::SyscallForm form, Label if_rejected) const;
  void start_clock(Generator& code, const Call& call) const;
  void find_thread_start(Generator& code, const Call& call, Label if_by_task, Label if_none) const;

  TextBuffers& texts_;
  const kernel::SyscallSelection* selection_ = nullptr;
  std::optional<SharedArray> table_;
  // When the calls under way began. Only an exit reads these, and it clears what it reads.
  Fd thread_starts_;
  Fd task_starts_;
};

}  // namespace tracer::sessiond::bpf
