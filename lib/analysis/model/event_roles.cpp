#include "lib/analysis/model/event_roles.h"

#include <algorithm>
#include <map>

#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

std::map<std::string, Meaning, std::less<>> make_meanings() {
  std::map<std::string, Meaning, std::less<>> meanings;
  const auto add = [&](Role role, std::string_view names, std::string_view fields = "") {
    for (const std::string& name : split(names, ',')) meanings[name] = {role, fields};
  };
  add(Role::dumped_thread, "lttng_statedump_process_state", "tid,pid,name,file_table_address,vtid");
  add(Role::inner_id, "lttng_statedump_process_pid_ns,tracer_state:thread_ids", "tid,vtid");
  add(Role::application, "tracer_state:process", "pid,procname");
  add(Role::fork, "sched_process_fork", "parent_tid,child_tid,child_pid,child_comm,vtids");
  add(Role::exec, "sched_process_exec", "tid,old_tid,filename");
  add(Role::exit, "sched_process_exit", "tid,comm");

  add(Role::context_switch, "sched_switch",
      "prev_tid,prev_comm,prev_prio,prev_state,next_tid,next_comm,next_prio");
  add(Role::waking, "sched_waking", "tid,target_cpu,comm");
  add(Role::wakeup, "sched_wakeup", "tid,target_cpu,comm");
  add(Role::first_wakeup, "sched_wakeup_new", "tid,target_cpu,comm");
  add(Role::migration, "sched_migrate_task", "tid,dest_cpu");

  add(Role::irq_entry, "irq_handler_entry", "irq,name");
  add(Role::hard_exit, "irq_handler_exit");
  add(Role::softirq_entry, "irq_softirq_entry,softirq_entry", "vec");
  add(Role::softirq_exit, "irq_softirq_exit,softirq_exit");
  add(Role::timer_entry, "timer_hrtimer_expire_entry,hrtimer_expire_entry,timer_expire_entry");
  add(Role::timer_exit, "timer_hrtimer_expire_exit,hrtimer_expire_exit,timer_expire_exit");
  add(Role::timer_init, "timer_hrtimer_init,hrtimer_init", "hrtimer");
  add(Role::timer_start, "timer_hrtimer_start,hrtimer_start", "hrtimer,softexpires");

  add(Role::call_path, "syscall_path", "path");
  add(Role::dumped_file, "lttng_statedump_file_descriptor",
      "pid,file_table_address,fd,flags,filename");

  constexpr std::string_view request = "dev,sector,nr_sector,rwbs,error|errors";
  add(Role::dumped_disk, "lttng_statedump_block_device", "dev,diskname");
  add(Role::bio_queue, "block_bio_queue", request);
  add(Role::bio_back_merge, "block_bio_backmerge", request);
  add(Role::bio_front_merge, "block_bio_frontmerge", request);
  add(Role::request_insert, "block_rq_insert", request);
  add(Role::request_issue, "block_rq_issue", request);
  add(Role::request_requeue, "block_rq_requeue", request);
  add(Role::request_merge, "block_rq_merge", request);
  add(Role::request_complete, "block_rq_complete", request);

  add(Role::user_fault, "x86_exceptions_page_fault_user,page_fault_user", "address");
  add(Role::kernel_fault, "x86_exceptions_page_fault_kernel,page_fault_kernel", "address");
  add(Role::cache_add, "mm_filemap_add_to_page_cache", "s_dev,i_ino,index,order");
  return meanings;
}

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view without_last_word(std::string_view name) {
  return name.substr(0, name.rfind('_'));
}

}  // namespace

Fields::Places::Places(const std::vector<const ctf::Node*>& members, std::string_view names) {
  const std::vector<std::string> parts = split(names, ',');
  for (const ctf::Node* member : members) {
    const auto part = std::ranges::find_if(parts, [&](const std::string& alternatives) {
      return std::ranges::count(split(alternatives, '|'), member->name) != 0;
    });
    slots_.push_back(part == parts.end() ? most : part - parts.begin());
  }
  while (!slots_.empty() && slots_.back() == most) slots_.pop_back();
}

Meaning meaning_of(std::string_view event_name) {
  static const auto meanings = make_meanings();
  if (const auto found = meanings.find(event_name); found != meanings.end()) return found->second;
  std::string_view name = event_name;
  if (strip_prefix(name, "x86_irq_vectors_")) {
    if (name.ends_with("_entry")) return {Role::vector_entry, "", without_last_word(name)};
    return {name.ends_with("_exit") ? Role::hard_exit : Role::none};
  }
  // The kernel's own two events for all calls would repeat the named ones.
  if (name == "sys_enter" || name == "sys_exit") return {};
  strip_prefix(name, "compat_");
  // Early LTTng wrote sys_NAME, and one exit_syscall for all.
  if (strip_prefix(name, "syscall_entry_") || strip_prefix(name, "sys_"))
    return {Role::call_entry, "", name};
  if (strip_prefix(name, "syscall_exit_") || strip_prefix(name, "exit_syscall"))
    return {Role::call_exit, "", name};
  return {};
}

bool has_field(const ctf::EventClass& type, std::string_view name) {
  const ctf::Type* fields = type.declaration->type("fields");
  return fields != nullptr && std::ranges::any_of(fields->members, [&](const ctf::Member& member) {
           return ctf::plain_name(member.name) == name;
         });
}

Meaning meaning_of(const ctf::EventClass& type) {
  const std::string_view name = type.name;
  if ((name.ends_with("_begin") || name.ends_with("_end")) && has_field(type, "span_id")) {
    return {name.ends_with("_end") ? Role::span_end : Role::span_begin, "span_id",
            without_last_word(name)};
  }
  // Whoever enables sampling may choose its name.
  if (has_field(type, "callstack_user") && has_field(type, "ip"))
    return {Role::sample, "tid,callstack_kernel,callstack_user,ip"};
  return meaning_of(name);
}

std::vector<const ctf::Node*> members_of(const ctf::Node& structure) {
  std::vector<const ctf::Node*> members;
  members.reserve(structure.children.size());
  for (const ctf::Node& member : structure.children) members.push_back(&member);
  return members;
}

}  // namespace tracer::analysis
