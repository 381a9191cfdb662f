#include "lib/analysis/kinds/catalog.h"

#include <fmt/core.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

template <Role... Roles>
bool has_all(const Enabled& enabled) {
  return (enabled.has(Roles) && ...);
}

bool has_call(const Enabled& enabled, Effect effect) {
  return enabled.has(Role::call_exit) &&
         std::ranges::any_of(enabled.events, [effect](const std::string& event) {
           const Meaning meaning = meaning_of(event);
           return meaning.role == Role::call_entry && effect_of(meaning.subject) == effect;
         });
}

const Need lives{.tracepoints = "sched_process_fork,sched_process_exec,sched_process_exit"};
const Need switches{.tracepoints = "sched_switch",
                    .is_met = has_all<Role::context_switch>,
                    .without = "what threads did is unknown"};
const Need switches_or_samples{.tracepoints = switches.tracepoints,
                               .is_met = [](const Enabled& enabled) {
                                 return switches.is_met(enabled) || enabled.has(Role::sample);
                               }};
// A context serves as well, and a profile has that.
const Need threads{.tracepoints = "sched_switch or the context tid",
                   .is_met =
                       [](const Enabled& enabled) {
                         return enabled.has(Role::context_switch) || enabled.kernel_names_threads;
                       },
                   .without = "nothing says which thread asked"};
const Need callers{.tracepoints = threads.tracepoints, .is_met = [](const Enabled& enabled) {
                     return enabled.has_timed_calls || threads.is_met(enabled);
                   }};
const Need wakeups{.tracepoints = "sched_waking,sched_wakeup_new,sched_migrate_task",
                   .is_met =
                       [](const Enabled& enabled) {
                         return enabled.has(Role::waking) || enabled.has(Role::wakeup);
                       },
                   .without = "why threads were blocked is unknown"};
const Need wakers{.tracepoints = "sched_waking",
                  .is_met =
                      [](const Enabled& enabled) {
                        return enabled.has(Role::waking) || !enabled.has(Role::wakeup);
                      },
                  .without = "a wake-up from another CPU may be put down to what ran on this one"};
const Need interrupts{
    .tracepoints =
        "irq_handler_entry,irq_handler_exit,irq_softirq_entry,irq_softirq_exit,x86_irq_vectors_*",
    .is_met = has_all<Role::irq_entry, Role::softirq_entry>,
    .without = "interrupts cannot be told from the threads that they interrupt"};
const Need timers{.tracepoints =
                      "timer_hrtimer_init,timer_hrtimer_start,timer_hrtimer_expire_entry,"
                      "timer_hrtimer_expire_exit",
                  .is_met =
                      [](const Enabled& enabled) {
                        return enabled.has(Role::timer_entry) || enabled.has(Role::vector_entry);
                      },
                  .without = "timers cannot be told from the threads that they interrupt"};
const Need disk_wakeups{.tracepoints = "block_bio_queue,block_rq_complete",
                        .is_met = has_all<Role::request_complete>,
                        .without = "a wait for a disk may show as one for an interrupt"};
const Need requests{.tracepoints = "block_rq_issue,block_rq_complete",
                    .is_met = has_all<Role::request_issue, Role::request_complete>};
const Need queues{
    .tracepoints =
        "block_bio_queue,block_bio_backmerge,block_bio_frontmerge,block_rq_insert,"
        "block_rq_merge,block_rq_requeue",
    .is_met =
        [](const Enabled& enabled) {
          return enabled.has(Role::bio_queue) || enabled.has(Role::request_insert);
        },
    .without = "time in queues is unknown, and a kernel worker may stand for a process"};
const Need calls{.syscalls = "*",
                 .is_met = has_all<Role::call_exit>,
                 .without = "calls and files are not named"};
const Need all_calls{
    .syscalls = "*",
    .is_met = [](const Enabled& enabled) { return enabled.has_all_calls(); },
    .without =
        "a fault is known to be major only if it reads its page of a file that the trace maps"};
const Need transfers{.syscalls = calls_on_files(), .is_met = [](const Enabled& enabled) {
                       return has_call(enabled, Effect::read) || has_call(enabled, Effect::write);
                     }};
const Need opens{.syscalls = "open,openat,close",
                 .is_met =
                     [](const Enabled& enabled) {
                       return has_call(enabled, Effect::open) && has_call(enabled, Effect::close);
                     },
                 .without = "files go by their descriptors, or by earlier names of those"};
const Need faults{.tracepoints = "x86_exceptions_page_fault_user,x86_exceptions_page_fault_kernel",
                  .is_met = has_all<Role::user_fault>};
const Need cache{.tracepoints = "mm_filemap_add_to_page_cache",
                 .is_met = has_all<Role::cache_add>,
                 .without = "reading ahead does not show"};
const Need spans{.applications = "*_begin,*_end", .is_met = has_all<Role::span_begin>};
const Need any_spans{.applications = "*_begin,*_end"};
const Need any_events{.applications = "*"};
const Need samples{.is_sampling = true};

void add_missing(std::vector<std::string>& names, std::string_view list) {
  for (std::string& name : split(list, ',')) {
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
}

std::string names_of(const Need& need) {
  if (!need.applications.empty()) return "spans (TRACER_SPAN)";
  if (need.syscalls.empty()) return join(split(need.tracepoints, ','), ", ");
  if (&need == &all_calls) return "all system calls";
  if (&need == &transfers) return "system calls such as read and write";
  return need.syscalls == "*" ? "system calls"
                              : "the system calls " + join(split(need.syscalls, ','), ", ");
}

bool lacks(const Need& need, const Enabled& enabled) {
  return need.is_met != nullptr && !need.is_met(enabled);
}

std::string remedy(const Kind& kind) {
  // Disks mostly answer while another process runs, or none.
  return fmt::format("tracer record --profile {}{} -- COMMAND", kind.name,
                     kind.name == "io" ? " --system-wide" : "");
}

}  // namespace

const std::vector<Kind>& all_kinds() {
  constexpr uint32_t states = part::scheduling | part::causes | part::disks;
  constexpr uint32_t paths = states | part::history | part::calls | part::files | part::spans;
  constexpr std::string_view unseen_wakers = "waits that something else ended may be unknown";
  static const std::vector<Kind> kinds{
      {"cpu",
       "time by thread, process and CPU; interrupts; hottest stacks",
       make_cpu_analysis,
       part::causes | part::samples,
       {&switches_or_samples},
       {&lives, &switches, &interrupts, &samples},
       "the time of others is unknown"},
      {"sched",
       "latency from wake-up to running, and who held the CPU meanwhile",
       make_sched_analysis,
       part::scheduling,
       {&switches, &wakeups},
       {&lives},
       "a CPU that went to another has an unknown holder"},
      {"syscalls",
       "counts, errors and latencies by call, and the slowest with their arguments",
       make_syscall_analysis,
       part::calls | part::files,
       {&calls, &callers},
       {&lives}},
      {"spans",
       "latency by span, split into running, preempted and blocked by cause",
       make_span_analysis,
       states | part::spans,
       {&spans},
       {&lives, &switches, &wakeups, &interrupts, &timers, &disk_wakeups},
       unseen_wakers},
      {"critical-path",
       "what a thread or one span was really waiting for, across threads",
       make_path_analysis,
       paths,
       {&switches, &wakeups},
       {&lives, &wakers, &interrupts, &timers, &disk_wakeups, &calls, &any_spans},
       unseen_wakers},
      {"io",
       "disk throughput, sizes, queues, seeks, and the slowest requests",
       make_io_analysis,
       part::causes | part::disks | part::calls | part::files,
       {&requests},
       {&lives, &threads, &queues, &calls},
       "most completions, and what kernel workers issue, are missing"},
      {"faults",
       "minor and major page faults by process and file, and reading ahead",
       make_fault_analysis,
       states | part::memory | part::calls | part::files,
       {&faults, &threads},
       {&lives, &all_calls, &cache, &switches, &wakeups, &interrupts, &disk_wakeups},
       "a wait for pages that were already being read is not known to be one for a disk"},
      {"files",
       "opens, holding time, sizes and order of reads and writes, by file",
       make_file_analysis,
       part::calls | part::files,
       {&transfers, &threads},
       {&lives, &opens}},
      {"jobs",
       "real-time jobs: deadline misses, outliers and priority inversion",
       make_job_analysis,
       paths,
       {},
       {&lives, &switches, &wakeups, &interrupts, &timers, &disk_wakeups, &calls, &any_events},
       "preemptors and wakers among the others are unknown"},
  };
  return kinds;
}

const Kind& find_kind(std::string_view name, std::string_view what) {
  std::vector<std::string> names;
  for (const Kind& kind : all_kinds()) {
    if (kind.name == name) return kind;
    names.emplace_back(kind.name);
  }
  if (const auto nearest = nearest_name(name, names))
    fail_usage("{}: there is no kind {}; did you mean '{}'?", what, in_quotes(name), *nearest);
  fail_usage("{}: there is no kind {}; choose {}", what, in_quotes(name), join(names, ", "));
}

void Profile::add(const Kind& kind) {
  // Until its CPU's first switch, only a context says which thread an event is of.
  add_missing(kernel_contexts, "tid");
  for (const auto* group : {&kind.needs, &kind.wishes}) {
    for (const Need* need : *group) {
      if (need == &threads || need == &callers) {
        add_missing(kernel_contexts, "procname");
        continue;
      }
      add_missing(tracepoints, need->tracepoints);
      add_missing(syscalls, need->syscalls);
      add_missing(applications, need->applications);
      samples |= need->is_sampling;
    }
  }
  // Addresses are looked up by process.
  if (samples) add_missing(kernel_contexts, "vpid");
  for (std::vector<std::string>* names : {&syscalls, &applications}) {
    if (std::ranges::count(*names, "*") != 0) *names = {"*"};
  }
}

std::optional<std::string> why_impossible(const Kind& kind, const Enabled& enabled) {
  std::vector<std::string> missing;
  for (const Need* need : kind.needs) {
    if (lacks(*need, enabled)) missing.push_back(names_of(*need));
  }
  if (missing.empty()) return std::nullopt;
  return fmt::format("{} needs events that this trace lacks: {}. Record them with: {}", kind.name,
                     join(missing, "; "), remedy(kind));
}

std::vector<std::string> shortcomings(const Kind& kind, const Enabled& enabled) {
  std::vector<std::string> notes;
  for (const Need* need : kind.wishes) {
    if (!lacks(*need, enabled)) continue;
    notes.push_back(fmt::format("without {}, {}", names_of(*need), need->without));
    // The rest would only refine what threads did.
    if (need == &switches) break;
  }
  if (!notes.empty()) notes.back() += ". Record all that is needed with: " + remedy(kind);
  return notes;
}

}  // namespace tracer::analysis
