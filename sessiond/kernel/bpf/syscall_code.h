#pragma once

#include "sessiond/kernel/bpf/record_code.h"
#include "sessiond/kernel/bpf/scope.h"

namespace tracer::sessiond::bpf {

using SyscallRow = tracer_syscall_row;
constexpr int most_arguments = TRACER_SYSCALL_ARGUMENTS;
constexpr uint32_t rows_per_table = TRACER_SYSCALL_ROWS;

// The bodies of the programs on sys_enter and sys_exit.
class SyscallCode {
 public:
  SyscallCode(Generator& code, const kernel::Btf& btf, const Rings& rings, const Scope& scope,
              Fields contexts, int table);

  void on_entry();
  void on_exit(uint32_t path_id);

  // For a program that may sleep: faults in the pages of string arguments, as the call is about to.
  void touch_strings();

 private:
  void find_row(const Expression& number);
  void load_row(Register to, size_t member, unsigned size = 1);
  void load_arguments();
  void write_scalars();
  void write_with_strings();
  void write_late_paths(uint32_t path_id);
  [[nodiscard]] Expression argument(int index) const;
  [[nodiscard]] Expression saved_register(const char* name) const;

  Generator& code_;
  const kernel::Btf& btf_;
  const Scope& scope_;
  int table_;
  RingCode rings_;
  RecordCode record_;
  Expression is_compat_;
  Label done_;
  Address row_;
  Address faults_;
  std::array<Address, most_arguments> arguments_{};
};

}  // namespace tracer::sessiond::bpf
