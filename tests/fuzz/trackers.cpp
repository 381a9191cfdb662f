// The input is a script of kernel events, with values so few that they collide. Every analysis must
// get through them, and must say the same from a checkpoint as from the start.

#include <array>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/output/report/report.h"
#include "tests/support/made_trace.h"
#include "tests/support/scratch_folder.h"

namespace tracer::test {
namespace {

// A name and its fields. A text has a $.
constexpr std::array catalog{
    "sched_switch $prev_comm prev_tid prev_prio prev_state $next_comm next_tid next_prio",
    "sched_waking tid target_cpu $comm",
    "sched_wakeup_new tid target_cpu $comm",
    "sched_migrate_task tid dest_cpu",
    "sched_process_fork parent_tid child_tid child_pid $child_comm",
    "sched_process_exec tid old_tid $filename",
    "sched_process_exit tid $comm",
    "tracer:wakeup tid waker_tid target_cpu in_iowait by $waker_comm",
    "tracer:holder tid prio $comm",
    "tracer:wait tid call arg1 arg2 arg3",
    "tracer:wait_file tid mode inode $name $folder",
    "tracer:exit tid status",
    "tracer:async_io tid operation bytes requests unseen inode mode $name",
    "tracer:connection family local_port remote_port pid serial sent_bytes",
    "tracer_state:thread_ids tid pid vtid pid_ns",
    "tracer_state:process pid vpid pid_ns start_ticks $procname",
    "lttng_statedump_process_state tid pid vtid status file_table_address $name",
    "lttng_statedump_file_descriptor file_table_address fd flags $filename",
    "irq_handler_entry irq $name",
    "irq_handler_exit",
    "irq_softirq_entry vec",
    "irq_softirq_exit",
    "timer_hrtimer_start hrtimer expires",
    "timer_hrtimer_expire_entry hrtimer",
    "timer_hrtimer_expire_exit",
    "block_bio_queue dev sector nr_sector rwbs",
    "block_bio_backmerge dev sector nr_sector rwbs",
    "block_rq_insert dev sector nr_sector rwbs",
    "block_rq_issue dev sector nr_sector rwbs",
    "block_rq_complete dev sector nr_sector error",
    "x86_exceptions_page_fault_user address",
    "mm_filemap_add_to_page_cache s_dev i_ino index order",
    "syscall_entry_openat dfd $filename flags",
    "syscall_entry_close fd",
    "syscall_entry_dup2 oldfd",
    "syscall_entry_read fd",
    "syscall_entry_fsync fd",
    "syscall_entry_futex uaddr op val",
    "syscall_entry_mmap addr len flags fd offset",
    "syscall_entry_unshare unshare_flags",
    "syscall_entry_unknown",
    "exit_syscall ret",
    "syscall_exit_write ret fd duration",
    "work_begin span_id",
    "work_end span_id"};
constexpr std::array<int64_t, 16> numbers{0,  1,   2,    3,    4,  1,  2,         3,
                                          16, 128, 1024, 4096, -1, -5, INT64_MAX, INT64_MIN};
constexpr std::array texts{"", "a", "/b/c", "tracer"};

// Gives the last time.
uint64_t write_script(std::string_view script, const std::string& folder) {
  const auto take = [&]() -> uint8_t {
    const char next = script.empty() ? '\0' : script.front();
    script.remove_prefix(script.empty() ? 0 : 1);
    return next;
  };
  MadeTrace made;
  uint64_t now_us = 1;
  made.at(now_us).add("first");
  for (const uint8_t style = take(); !script.empty();) {
    const uint8_t place = take();
    made.at(now_us += uint64_t{place % 4U} << (place / 4 % 4 * 4), place >> 7U);
    if ((style & 1U) != 0) made.contexts = {{(style & 2U) != 0 ? "tid" : "vtid", place / 16 % 8}};
    const size_t choice = take() % 64;
    if (choice == 63) made.lose(1);
    if (choice >= catalog.size()) {
      // A switch that fits the last one is too rare by chance.
      made.switch_to(take() % 5, static_cast<int64_t>(choice % 3));
      continue;
    }
    const std::vector<std::string> words = split(catalog.at(choice), ' ');
    MadeTrace::Fields fields;
    for (const std::string& name : std::span(words).subspan(1)) {
      if (name.starts_with('$')) {
        fields.emplace_back(name.substr(1), texts.at(take() % texts.size()));
      } else {
        fields.emplace_back(name, numbers.at(take() % numbers.size()));
      }
    }
    made.add(words.front(), fields);
  }
  made.write(folder);
  return now_us * 1000;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  setenv("TRACER_INDEX_STEP", "5", 1);
  const ScratchFolder scratch;
  const std::string folder = scratch.path();
  const uint64_t last_ns = write_script({data, size}, folder);
  const auto report = [&](store::Use use) -> std::string {
    try {
      analyses::Query query(
          folder, {.begin_ns = last_ns / 2, .end_ns = size % 2 == 0 ? UINT64_MAX : last_ns / 4 * 3},
          {}, use);
      return output::make_report(query, "", [](auto&&...) {}).html;
    } catch (const Error& error) {
      return error.what();
    }
  };
  report(store::Use::rebuild);
  if (report(store::Use::reuse) != report(store::Use::none)) abort();
  return 0;
}

}  // namespace tracer::test
