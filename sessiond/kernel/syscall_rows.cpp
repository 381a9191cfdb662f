#include "sessiond/kernel/syscall_rows.h"

#include <algorithm>

namespace tracer::sessiond::kernel {
namespace {

tracer_syscall_row row_for(const std::vector<Field>& arguments, const SyscallIds& ids) {
  tracer_syscall_row row{};
  row.entry_id = ids.entry;
  row.exit_id = ids.exit;
  for (const Field& argument : arguments) {
    if (row.count == TRACER_SYSCALL_ARGUMENTS) break;
    const size_t index = row.count++;
    if (argument.shape == TRACER_SHAPE_STRING) {
      row.strings |= 1U << index;
      continue;
    }
    row.widths[index] = argument.element_size();
    row.low_offsets[index] = row.size;
    row.size += row.widths[index];
    row.high_offsets[index] = row.size - sizeof(uint32_t);
  }
  row.kind = row.strings != 0 ? TRACER_SYSCALL_STRINGS : TRACER_SYSCALL_SCALARS;
  return row;
}

}  // namespace

std::vector<tracer_syscall_row> syscall_rows(const SyscallSelection& selection) {
  std::vector<tracer_syscall_row> rows;
  for (const auto& ids : selection.unknown) {
    tracer_syscall_row row{};
    if (ids) {
      row = row_for(std::vector<Field>(TRACER_SYSCALL_ARGUMENTS), *ids);
      row.kind = TRACER_SYSCALL_UNNAMED;
    }
    rows.insert(rows.end(), TRACER_SYSCALL_ROWS, row);
  }
  for (const auto& call : selection.calls) {
    if (call.syscall.number >= TRACER_SYSCALL_ROWS - 1) continue;
    rows[(call.compat ? TRACER_SYSCALL_ROWS : 0) + call.syscall.number] =
        call.wanted ? row_for(call.syscall.arguments, call.ids) : tracer_syscall_row{};
  }
  if (std::ranges::all_of(rows, [](auto& row) { return row.kind == TRACER_SYSCALL_OFF; }))
    rows.clear();
  return rows;
}

}  // namespace tracer::sessiond::kernel
