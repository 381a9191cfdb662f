#include "sessiond/kernel/bpf/syscalls.h"

#include "lib/base/error.h"
#include "sessiond/kernel/bpf/syscall_code.h"

namespace tracer::sessiond::bpf {
namespace {

// A program may be reading the row. Once written, only its kind ever changes.
void publish(SyscallRow& shared, SyscallRow row) {
  const uint8_t kind = std::exchange(row.kind, TRACER_SYSCALL_OFF);
  if (kind != TRACER_SYSCALL_OFF && shared.kind == TRACER_SYSCALL_OFF) shared = row;
  store_release(shared.kind, kind);
}

}  // namespace

Syscalls::Syscalls(const Rings& rings, const Scope& scope, Fields contexts, Detacher& detacher)
    : rings_(rings),
      scope_(scope),
      contexts_(contexts),
      detacher_(detacher),
      table_("tracer_syscalls", sizeof(SyscallRow), 2 * rows_per_table) {}

// The programs stay attached for a moment longer.
Syscalls::~Syscalls() {
  for (size_t index = 0; index < size_t{2} * rows_per_table; ++index) {
    publish(table_.at<SyscallRow>(index * sizeof(SyscallRow)), {});
  }
}

void Syscalls::select(const kernel::Btf& btf, const std::vector<SyscallRow>& rows,
                      uint32_t path_id) {
  if (programs_.empty()) {
    attach(btf, path_id, std::ranges::any_of(rows, [](auto& row) { return row.strings != 0; }));
  }
  for (size_t index = 0; index < rows.size(); ++index) {
    publish(table_.at<SyscallRow>(index * sizeof(SyscallRow)), rows[index]);
  }
}

void Syscalls::attach(const kernel::Btf& btf, uint32_t path_id, bool has_strings) {
  const auto body = [&](auto write) {
    return [&, write](Generator& code) {
      SyscallCode syscall(code, btf, rings_, scope_, contexts_, table_.fd());
      write(syscall);
    };
  };
  // Programs run in the order in which they were attached.
  try {
    if (has_strings) {
      toucher_.emplace(detacher_, btf.raw_tracepoint("sys_enter"),
                       body([](SyscallCode& code) { code.touch_strings(); }),
                       Program::Sleeps::maybe);
    }
  } catch (const Error&) {
    toucher_.reset();  // such paths are then recorded at the exit
  }
  Program entry(detacher_, btf.raw_tracepoint("sys_enter"),
                body([](SyscallCode& code) { code.on_entry(); }));
  Program exit(detacher_, btf.raw_tracepoint("sys_exit"),
               body([path_id](SyscallCode& code) { code.on_exit(path_id); }));
  programs_.push_back(std::move(entry));
  programs_.push_back(std::move(exit));
}

uint64_t Syscalls::take_misses() {
  uint64_t misses = 0;
  for (Program& program : programs_) misses += program.take_misses();
  return misses;
}

}  // namespace tracer::sessiond::bpf
