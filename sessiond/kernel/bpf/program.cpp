#include "sessiond/kernel/bpf/program.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ring/ring_file.h"
#include "sessiond/kernel/backend/perf_attributes.h"
#include "sessiond/kernel/bpf/maps.h"

namespace tracer::sessiond::bpf {
namespace {

using kernel::Hook;

bpf_prog_type type_for(const Hook& hook) {
  if (std::holds_alternative<kernel::RawTracepoint>(hook)) return BPF_PROG_TYPE_RAW_TRACEPOINT;
  if (std::holds_alternative<kernel::Tracepoint>(hook)) return BPF_PROG_TYPE_TRACEPOINT;
  return std::holds_alternative<kernel::Timer>(hook) ? BPF_PROG_TYPE_PERF_EVENT
                                                     : BPF_PROG_TYPE_KPROBE;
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

Program::Program(Detacher& detacher, const Hook& hook, const Body& body, Sleeps sleeps)
    : detacher_(detacher) {
  if (std::holds_alternative<kernel::Declared>(hook))
    fail("a module's own event needs --backend kmod");
  if (const auto* raw = std::get_if<kernel::RawTracepoint>(&hook);
      raw != nullptr && raw->btf_id != 0) {
    kind_ = {BPF_PROG_TYPE_TRACING, raw->btf_id, sleeps == Sleeps::maybe};
    program_ = try_load(kind_, Typed::everything, body);
  }
  if (!program_) {
    if (sleeps == Sleeps::maybe) fail("this kernel's tracepoints cannot sleep");
    kind_ = {type_for(hook)};
    program_ = load(kind_, body);
  }
  attach(hook);
}

void Program::attach(const Hook& hook) {
  if (const auto* raw = std::get_if<kernel::RawTracepoint>(&hook)) {
    const bool is_typed = kind_.type == BPF_PROG_TYPE_TRACING;
    Fd link(bpf_raw_tracepoint_open(is_typed ? nullptr : raw->name.c_str(), program_.get()));
    if (!link) fail_errno("cannot attach to {}", in_quotes(raw->name));
    links_.push_back(std::move(link));
    return;
  }
  // A tracepoint's or a probe's program runs on every CPU, whichever its event is on.
  const bool on_each_cpu = std::holds_alternative<kernel::Timer>(hook);
  perf_event_attr attributes = kernel::perf_attributes(hook);
  for (uint32_t cpu = 0; cpu < tracer::ring::possible_cpus() && (on_each_cpu || links_.empty());
       ++cpu) {
    Fd event(static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (!event && errno == ENODEV) continue;  // offline
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_.get()) != 0) {
      fail_errno("the kernel refuses to attach");
    }
    links_.push_back(std::move(event));
  }
  if (links_.empty()) fail_errno("the kernel refuses to attach");
}

Program::~Program() {
  for (Fd& link : links_) detacher_.add(std::move(link));
}

uint64_t Program::take_misses() {
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(program_.get(), &info, &size) != 0) return 0;
  return info.recursion_misses - std::exchange(misses_taken_, info.recursion_misses);
}

}  // namespace tracer::sessiond::bpf
