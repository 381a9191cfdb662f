#include "lib/trackers/thread_hints.h"

#include <fmt/core.h>

namespace tracer::trackers {
namespace {

// A program has registered with the session daemon.
struct Application {
  static constexpr std::string_view names = "tracer_state:process";
  int32_t pid = -1, vpid = -1;
  uint32_t pid_ns = 0;
  uint64_t start_ticks = 0;
  std::string_view procname, executable;
  TRACKER_FIELDS(pid, vpid, pid_ns, start_ticks, procname, executable)
};

// A path that was not in memory at the entry comes in an event of its own.
struct ExecEntry {
  static constexpr std::string_view names = "*syscall_entry_execve*,syscall_path";
  const ctf::Value* filename = nullptr;
  std::string_view path;
  TRACKER_FIELDS(filename, path)
};

struct ExecExit {
  static constexpr std::string_view names = "*syscall_exit_execve*";
  int64_t ret = -1;
  TRACKER_FIELDS(ret)
};

struct ExitEntry {
  static constexpr std::string_view names = "*syscall_entry_exit,*syscall_entry_exit_group";
  TRACKER_FIELDS()
};

class ThreadHints final : public Tracker {
 public:
  ThreadHints(Machine& machine, Threads& threads) : Tracker(machine), threads_(threads) {
    subscribe<&ThreadHints::on_application>();
    if (!has_switches_) subscribe<&ThreadHints::on_exit_entry>();
    if (machine.coverage.has_all<ProcessExec>()) return;
    subscribe<&ThreadHints::on_exec_entry>();
    subscribe<&ThreadHints::on_exec_exit>();
  }

  void archive(Archive& archive) override { archive(exec_paths_, applications_); }

 private:
  void on_application(const Event& event, const Application& application) {
    const auto& [pid, vpid, pid_ns, start_ticks, name, executable] = application;
    if (pid <= 0 || vpid <= 0) return;
    const std::string key = fmt::format("{} {} {} {}", pid, start_ticks, name, executable);
    if (!applications_.insert(key).second) return;
    Thread& thread = machine_.coverage.has_kernel ? *threads_.living.get(pid)
                     : pid_ns != 0                ? threads_.living.get_inner(pid_ns, vpid, name)
                                                  : *threads_.living.get(vpid);
    if (thread.registered_pid > 0 && !has_switches_) {
      if (thread.registered_pid != pid && pid_ns == 0) {
        // Perhaps another container's. If no event has shown which this is, it has neither name.
        if (thread.expects_ids) threads_.set_name(thread, "");
        return threads_.living.mark_shared(vpid);
      }
      model_.identities[model_.process_of(thread.id)].exec_ns = model_.now_ns;
      if (thread.registered_pid != pid ||
          (thread.start_ticks != start_ticks && std::min(thread.start_ticks, start_ticks) != 0)) {
        threads_.remove(thread);
        applications_.erase(key);
        return on_application(event, application);
      }
    }
    if (!machine_.coverage.has_kernel) thread.expects_ids = true;
    thread.registered_pid = pid;
    thread.start_ticks = start_ticks;
    if (thread.inner_tid < 0) threads_.living.set_inner_id(thread, pid_ns, vpid);
    threads_.rename(thread, name);
    threads_.join(thread, thread);
  }

  void on_exec_entry(const Event& event, const ExecEntry& entry) {
    const Thread* thread = threads_.of(event);
    if (thread == nullptr) return;
    if (entry.filename != nullptr) {
      exec_paths_[thread->tid] = entry.filename->text();
    } else if (const auto call = exec_paths_.find(thread->tid); call != exec_paths_.end()) {
      call->second = entry.path;
    }
  }

  void on_exec_exit(const Event& event, const ExecExit& exit) {
    const int32_t tid = event.thread_contexts().tid;
    if (exit.ret == 0 && tid > 0 && !exec_paths_.contains(tid)) {
      // Another thread entered the call: one of this process, or else the only one that has.
      for (const auto& [entered_as, path] : exec_paths_) {
        Thread* caller = threads_.living.find(entered_as);
        const int32_t pid = caller != nullptr ? model_.identities[caller->id].pid : 0;
        if (pid != tid && (pid >= 0 || exec_paths_.size() > 1)) continue;
        threads_.take_over(*caller, tid);
        auto call = exec_paths_.extract(entered_as);
        call.key() = tid;
        exec_paths_.insert(std::move(call));
        break;
      }
    }
    Thread* thread = threads_.of(event);
    if (thread == nullptr) return;
    const auto call = exec_paths_.extract(thread->tid);
    if (exit.ret == 0) threads_.execute(event.cpu, *thread, call ? call.mapped() : "");
  }

  void on_exit_entry(const Event& event, const ExitEntry& /*entry*/) {
    if (Thread* thread = threads_.of(event)) thread->exiting_ns = model_.now_ns;
  }

  Threads& threads_;
  const bool has_switches_ = machine_.coverage.has_all<SchedSwitch>();
  std::unordered_map<int32_t, std::string> exec_paths_;  // of calls in progress, by tid
  std::unordered_set<std::string> applications_;         // every chunk and snapshot repeats them
};

}  // namespace

std::unique_ptr<Tracker> make_thread_hints(Machine& machine, Threads& threads) {
  return std::make_unique<ThreadHints>(machine, threads);
}

}  // namespace tracer::trackers
