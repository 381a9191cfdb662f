#pragma once

#include <set>

#include "sessiond/kernel/bpf/syscalls.h"
#include "sessiond/kernel/bpf/uprobe_events.h"

namespace tracer::sessiond::bpf {

// What the channels of one session share.
struct SessionParts {
  SessionParts(const kernel::Btf& btf, pid_t command);

  UprobeEvents uprobes;
  Detacher detacher;
  Scope scope;
  bool counts_skips;  // the kernel counts the runs of classic tracepoint programs that it skips
  kernel::ProbePlacement placement;
};

// One channel's rings and the programs that write to them: one for each place where an event fires.
class BpfChannel final : public kernel::BackendChannel {
 public:
  BpfChannel(const ChannelSpec& spec, std::vector<kernel::FieldAndSource> contexts,
             SessionParts& session);

  [[nodiscard]] kernel::RingFiles rings() const override;
  std::optional<kernel::RingFiles> add_cpu(uint32_t cpu) override;
  [[nodiscard]] bool avoids_preemption() const override { return avoids_preemption_; }
  std::unique_ptr<kernel::Attachment> attach(const kernel::Event& event, uint32_t id,
                                             const kernel::EventFilter* filter) override;
  void select_syscalls(const kernel::Btf& btf, const kernel::SyscallSelection& selection) override;
  Totals take_skipped(bool is_stopped) override;

 private:
  class EventPrograms;

  [[nodiscard]] Program attach_hit_counter(const kernel::Site& site, uint32_t switch_index) const;
  void write_preamble(Generator& code, RingCode& rings, uint32_t switch_index, Label if_off) const;
  void add_to_balance(Generator& code, int64_t amount) const;
  [[nodiscard]] bool needs_hit_counter(const kernel::Site& site) const;

  std::vector<kernel::FieldAndSource> contexts_;
  SessionParts& session_;
  bool avoids_preemption_;
  Rings rings_;
  TextBuffers texts_;
  SharedArray switches_;  // a byte for each attachment there has been, since detaching is slow
  SharedArray
      balances_;  // by CPU: the hits of classic tracepoints, less the runs of their programs
  uint32_t switches_used_ = 0;
  int64_t balance_settled_ = 0;
  uint64_t misses_of_detached_ = 0;
  std::set<EventPrograms*> attached_;
  std::optional<Syscalls> syscalls_;
};

}  // namespace tracer::sessiond::bpf
