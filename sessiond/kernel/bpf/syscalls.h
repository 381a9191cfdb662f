#pragma once

#include "sessiond/kernel/bpf/syscall_code.h"

namespace tracer::sessiond::bpf {

// One program at system-call entry and one at exit, for all calls. A table in shared memory says
// which are recorded and how their arguments are laid out, so rules change without attaching.
class Syscalls {
 public:
  Syscalls(const Rings& rings, const Scope& scope, Fields contexts, Detacher& detacher,
           TextBuffers& texts);
  Syscalls(const Syscalls&) = delete;
  Syscalls& operator=(const Syscalls&) = delete;
  ~Syscalls();

  void select(const kernel::Btf& btf, const std::vector<tracer_syscall_row>& rows,
              const kernel::SyscallSelection& selection);
  uint64_t take_misses();

 private:
  void attach(const kernel::Btf& btf, const Body& entry, const Body& exit);
  void attach_toucher(const kernel::Btf& btf);

  Detacher& detacher_;
  SyscallParts parts_;
  Successor next_entry_;
  Successor next_exit_;
  std::optional<Program> toucher_;
  std::optional<Program> entry_;
  std::optional<Program> exit_;
};

}  // namespace tracer::sessiond::bpf
