#include "sessiond/kernel/bpf/syscall_verdicts.h"

#include <algorithm>
#include <set>

#include "lib/base/file.h"
#include "sessiond/kernel/backend/syscall_rows.h"

namespace tracer::sessiond::bpf {
namespace {

using Plan = kernel::SyscallPlan;
using Form = kernel::SyscallForm;

constexpr uint32_t row_count = 2 * TRACER_SYSCALL_ROWS;
constexpr uint32_t max_execs = 4096;  // under way at once

uint32_t thread_ids_in_use() {
  return std::stoul(read_file("/proc/sys/kernel/pid_max").value_or("4194304"));
}

size_t offset_of(uint16_t Plan::*member) {
  const Plan plan;
  return reinterpret_cast<const char*>(&(plan.*member)) - reinterpret_cast<const char*>(&plan);
}

}  // namespace

bool SyscallVerdicts::prepare(const kernel::SyscallSelection& selection) {
  const std::vector<Plan> plans = kernel::syscall_plans(selection);
  const auto is_simple = [](const Plan& plan) { return plan.is_off() || plan.is_plain(); };
  // Once there are verdicts they stay, and reject a call whose row is still on for a moment.
  if (!table_ && std::ranges::all_of(plans, is_simple)) return false;
  selection_ = &selection;
  table_.emplace("tracer_plans", row_count * sizeof(Plan), 1);
  std::ranges::copy(plans, &table_->at<Plan>(0));
  if (std::ranges::all_of(plans, [](const Plan& plan) { return plan.clock == Plan::untimed; })) {
    thread_starts_.reset();
    task_starts_.reset();
  } else if (!task_starts_) {
    thread_starts_ = create_array("tracer_starts", sizeof(uint64_t), thread_ids_in_use());
    task_starts_ = create_hash("tracer_execs", sizeof(uint64_t), max_execs, sizeof(uint64_t));
  }
  return true;
}

void SyscallVerdicts::load_plan(Generator& code, const Call& call, size_t offset,
                                unsigned size) const {
  code.load(8, r1, call.row);
  code.apply(BPF_AND, r1, row_count - 1);
  code.apply(BPF_MUL, r1, sizeof(Plan));
  code.map_value(r0, table_->fd());
  code.apply(BPF_ADD, r0, r1);
  code.load(size, r0, {r0, static_cast<int64_t>(offset)});
}

void SyscallVerdicts::decide(Generator& code, const Call& call, Form form,
                             Label if_rejected) const {
  const auto verdict = form == Form::entry  ? &Plan::entry
                       : form == Form::exit ? &Plan::exit
                                            : &Plan::timed;
  std::set<uint16_t> filters;
  for (const auto& each : selection_->calls) {
    if (each.plan.*verdict >= Plan::first_filter) filters.insert(each.plan.*verdict);
  }
  const auto load_number = [&] {
    load_plan(code, call, offsetof(Plan, number), sizeof(uint32_t));
    code.apply(BPF_MUL, r0, Plan::event_number(1, Form::entry));
    code.apply(BPF_ADD, r0, Plan::event_number(0, form));
  };
  const FilterSite site{call.fields,  code.new_label(), if_rejected,
                        call.if_busy, call.duration,    load_number};
  load_plan(code, call, offset_of(verdict), sizeof(uint16_t));
  for (const uint16_t number : filters) {
    const Label other = code.new_label();
    code.jump_if(r0, BPF_JNE, number, other);
    write_filter(code, texts_, selection_->filters[number - Plan::first_filter], site);
    code.place(other);
  }
  code.jump_if(r0, BPF_JEQ, Plan::never, if_rejected);
  code.place(site.if_accepted);
}

// Leaves in r0 the address of this thread's start time.
void SyscallVerdicts::find_thread_start(Generator& code, const Call& call, Label if_by_task,
                                        Label if_none) const {
  const Address key = code.new_slot();
  load_plan(code, call, offsetof(Plan, clock), sizeof(uint16_t));
  code.jump_if(r0, BPF_JEQ, Plan::untimed, if_none);
  code.jump_if(r0, BPF_JEQ, Plan::by_task, if_by_task);
  code.call(BPF_FUNC_get_current_pid_tgid);
  code.store(4, key, r0);
  code.look_up(thread_starts_.get(), key, if_none);
}

void SyscallVerdicts::start_clock(Generator& code, const Call& call) const {
  const Label by_task = code.new_label();
  const Label done = code.new_label();
  find_thread_start(code, call, by_task, done);
  code.move(cursor, r0);
  code.call(BPF_FUNC_ktime_get_ns);
  code.store(8, {cursor}, r0);
  code.jump(done);

  code.place(by_task);
  const Address task = code.new_slot();
  const Address time = code.new_slot();
  code.call(BPF_FUNC_get_current_task);
  code.store(8, task, r0);
  code.call(BPF_FUNC_ktime_get_ns);
  code.store(8, time, r0);
  code.map(r1, task_starts_.get());
  code.address_of(r2, task);
  code.address_of(r3, time);
  code.move(r4, BPF_ANY);
  code.call(BPF_FUNC_map_update_elem);
  code.place(done);
}

void SyscallVerdicts::on_entry(Generator& code, const Call& call) const {
  if (task_starts_) code.with_own_slots([&] { start_clock(code, call); });
  decide(code, call, Form::entry, call.if_rejected);
}

// The duration is negative if no entry was seen: the call is older than its rule, or this is the
// new thread that clone has made.
void SyscallVerdicts::stop_clock(Generator& code, const Call& call) const {
  if (!task_starts_) return;
  code.with_own_slots([&] {
    const Label by_task = code.new_label();
    const Label found = code.new_label();
    const Label done = code.new_label();
    code.store(8, call.duration, -1);
    find_thread_start(code, call, by_task, done);
    code.load(8, cursor, {r0});
    code.store(8, {r0}, 0);
    code.jump(found);

    code.place(by_task);
    const Address task = code.new_slot();
    code.call(BPF_FUNC_get_current_task);
    code.store(8, task, r0);
    code.look_up(task_starts_.get(), task, done);
    code.load(8, cursor, {r0});
    code.map(r1, task_starts_.get());
    code.address_of(r2, task);
    code.call(BPF_FUNC_map_delete_elem);

    code.place(found);
    code.jump_if(cursor, BPF_JEQ, 0, done);
    code.call(BPF_FUNC_ktime_get_ns);
    code.apply(BPF_SUB, r0, cursor);
    code.store(8, call.duration, r0);
    code.place(done);
  });
}

void SyscallVerdicts::on_exit(Generator& code, const Call& call, Label if_timed) const {
  if (!task_starts_) return decide(code, call, Form::exit, call.if_rejected);
  // Both are asked, since either may count the call.
  const Label decided = code.new_label();
  const Label plain = code.new_label();
  const Address wants_plain = code.new_slot();
  code.store(8, wants_plain, 0);
  decide(code, call, Form::exit, decided);
  code.store(8, wants_plain, 1);
  code.place(decided);
  code.load(8, r0, call.duration);
  code.jump_if(r0, BPF_JSLT, 0, plain);
  decide(code, call, Form::timed, plain);
  load_plan(code, call, offsetof(Plan, timed_id), sizeof(uint32_t));
  code.jump(if_timed);
  code.place(plain);
  code.load(8, r0, wants_plain);
  code.jump_if(r0, BPF_JEQ, 0, call.if_rejected);
}

}  // namespace tracer::sessiond::bpf
