#include "sessiond/kernel/bpf/program.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <future>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "sessiond/kernel/backend/perf_attributes.h"
#include "sessiond/kernel/bpf/maps.h"
#include "sessiond/kernel/system/cpu_hotplug.h"
#include "sessiond/kernel/system/requirements.h"

namespace tracer::sessiond::bpf {
namespace {

using kernel::Hook;

bpf_prog_type type_for(const Hook& hook) {
  if (std::holds_alternative<kernel::RawTracepoint>(hook)) return BPF_PROG_TYPE_RAW_TRACEPOINT;
  if (std::holds_alternative<kernel::Tracepoint>(hook)) return BPF_PROG_TYPE_TRACEPOINT;
  return std::holds_alternative<kernel::Timer>(hook) ? BPF_PROG_TYPE_PERF_EVENT
                                                     : BPF_PROG_TYPE_KPROBE;
}

Fd open_perf_event(const perf_event_attr& attributes, pid_t thread, int cpu) {
  return Fd(syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

Successor::Successor() : array_(create_program_array("tracer_next")) {}

void Successor::yield(Generator& code) const {
  code.move(r1, context);
  code.map(r2, array_.get());
  code.move(r3, 0);
  code.call(BPF_FUNC_tail_call);
}

void Successor::set(const Fd& program) {
  const uint32_t index = 0;
  const int fd = program.get();
  if (bpf_map_update_elem(array_.get(), &index, &fd, BPF_ANY) != 0)
    fail_errno("the kernel refuses to replace a filter");
}

Program::Program(Detacher& detacher, Hook hook, const Body& body, Sleeps sleeps)
    : detacher_(detacher), hook_(std::move(hook)) {
  if (std::holds_alternative<kernel::Declared>(hook_))
    fail("a module's own event needs --backend kmod");
  if (const auto* raw = std::get_if<kernel::RawTracepoint>(&hook_);
      raw != nullptr && raw->btf_id != 0) {
    kind_ = {BPF_PROG_TYPE_TRACING, raw->btf_id, sleeps == Sleeps::maybe};
    program_ = try_load(kind_, Typed::everything, body);
  }
  if (!program_) {
    if (sleeps == Sleeps::maybe) fail("this kernel's tracepoints cannot sleep");
    kind_ = {type_for(hook_)};
    program_ = load(kind_, body);
  }
  attach();
}

// Empty if the CPU is offline.
Fd Program::attach_perf_event(pid_t thread, int cpu) const {
  perf_event_attr attributes = kernel::perf_attributes(hook_);
  attributes.enable_on_exec = thread == 0 ? 1 : 0;  // so no breakpoint is placed now
  Fd event = open_perf_event(attributes, thread, cpu);
  if (!event && errno == ENODEV) return {};
  if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_.get()) != 0)
    kernel::fail_perf("the kernel refuses to attach");
  return event;
}

// A tracepoint's or a probe's program runs wherever the hook fires, whichever CPU or thread its own
// perf event is for.
void Program::attach() {
  if (const auto* raw = std::get_if<kernel::RawTracepoint>(&hook_)) {
    const bool is_typed = kind_.type == BPF_PROG_TYPE_TRACING;
    link_.reset(bpf_raw_tracepoint_open(is_typed ? nullptr : raw->name.c_str(), program_.get()));
    if (!link_) fail_errno("cannot attach to {}", in_quotes(raw->name));
    return;
  }
  if (std::holds_alternative<kernel::Timer>(hook_)) {
    for (const uint32_t cpu : kernel::online_cpus()) add_cpu(cpu);
    return;
  }
  if (std::holds_alternative<kernel::Uprobe>(hook_)) {
    // The event of a thread that has ended asks for a breakpoint nowhere.
    link_ = std::async(std::launch::async, [this] { return attach_perf_event(0, -1); }).get();
  } else {
    link_ = attach_perf_event(-1, sched_getcpu());
  }
  if (!link_) fail("the kernel refuses to attach, since a CPU went offline; try again");
}

void Program::add_cpu(uint32_t cpu) {
  if (!std::holds_alternative<kernel::Timer>(hook_)) return;
  timers_.erase(cpu);
  timers_[cpu] = attach_perf_event(-1, static_cast<int>(cpu));
}

// The kernel puts breakpoints into the address spaces of the threads that have a perf event for
// the probe. These events stay disabled.
void Program::add_targets(const kernel::ProbeTargets& targets, kernel::ProbePlacement placement) {
  if (!std::holds_alternative<kernel::Uprobe>(hook_)) return;
  perf_event_attr attributes = kernel::perf_attributes(hook_);
  const auto add = [&](pid_t thread, int cpu) {
    Fd event = open_perf_event(attributes, thread, cpu);
    if (!event && errno != ESRCH) kernel::fail_perf("the kernel refuses to place a probe");
    if (event) added_targets_.push_back(std::move(event));
  };
  if (targets.is_everyone) return add(-1, sched_getcpu());
  attributes.inherit = 1;
  attributes.inherit_thread = targets.with_children ? 0 : 1;
  // Reading inherited events in samples is what keeps tasks from swapping them.
  if (placement == kernel::ProbePlacement::inherited)
    attributes.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
  for (const int32_t thread : targets.threads) add(thread, -1);
}

// The targets are closed at once, which removes the breakpoints.
Program::~Program() {
  if (link_) detacher_.add(std::move(link_));
  for (auto& [cpu, timer] : timers_) {
    if (timer) detacher_.add(std::move(timer));
  }
}

uint64_t Program::take_misses() {
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(program_.get(), &info, &size) != 0) return 0;
  return info.recursion_misses - std::exchange(misses_taken_, info.recursion_misses);
}

}  // namespace tracer::sessiond::bpf
