#pragma once

#include "sessiond/kernel/bpf/record_code.h"
#include "sessiond/kernel/bpf/scope.h"

namespace tracer::sessiond::bpf {

// One program at system-call entry and one at exit, for all calls. A table in shared memory says
// which are recorded and how their arguments are laid out, so rules change without attaching.
class Syscalls {
 public:
  Syscalls(const Rings& rings, const Scope& scope, Fields contexts, Detacher& detacher);
  Syscalls(const Syscalls&) = delete;
  Syscalls& operator=(const Syscalls&) = delete;
  ~Syscalls();

  void select(const kernel::Btf& btf, const std::vector<tracer_syscall_row>& rows,
              uint32_t path_id);
  uint64_t take_misses();

 private:
  void attach(const kernel::Btf& btf, uint32_t path_id, bool has_strings);

  const Rings& rings_;
  const Scope& scope_;
  Fields contexts_;
  Detacher& detacher_;
  SharedArray table_;
  std::optional<Program> toucher_;
  std::vector<Program> programs_;
};

}  // namespace tracer::sessiond::bpf
