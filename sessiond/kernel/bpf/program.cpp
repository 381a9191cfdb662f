#include "sessiond/kernel/bpf/program.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ring/ring_file.h"
#include "sessiond/kernel/perf_attributes.h"

namespace tracer::sessiond::bpf {
namespace {

using kernel::Hook;

bpf_prog_type type_for(const Hook& hook, Typed typed) {
  if (typed == Typed::everything) return BPF_PROG_TYPE_TRACING;
  if (std::holds_alternative<kernel::RawTracepoint>(hook)) return BPF_PROG_TYPE_RAW_TRACEPOINT;
  if (std::holds_alternative<kernel::Tracepoint>(hook)) return BPF_PROG_TYPE_TRACEPOINT;
  return std::holds_alternative<kernel::Timer>(hook) ? BPF_PROG_TYPE_PERF_EVENT
                                                     : BPF_PROG_TYPE_KPROBE;
}

// With a log, the verifier explains a refusal there.
Fd load(const Hook& hook, Typed typed, const Program::Body& body, Program::Sleeps sleeps,
        std::string* log) {
  Generator code(typed);
  body(code);
  // A tracepoint's program that returns 0 hides the event from perf.
  code.exit(std::holds_alternative<kernel::Tracepoint>(hook) ? 1 : 0);
  const std::vector<bpf_insn> instructions = code.finish();

  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  options.prog_flags = sleeps == Program::Sleeps::maybe ? BPF_F_SLEEPABLE : 0;
  if (typed == Typed::everything) {
    options.expected_attach_type = BPF_TRACE_RAW_TP;
    options.attach_btf_id = std::get<kernel::RawTracepoint>(hook).btf_id;
  }
  if (log != nullptr) {
    log->resize(4 * mebibyte);
    options.log_level = 1;
    options.log_buf = log->data();
    options.log_size = log->size();
  }
  return Fd(bpf_prog_load(type_for(hook, typed), "tracer", "Dual MIT/GPL", instructions.data(),
                          instructions.size(), &options));
}

}  // namespace

Program::Program(Detacher& detacher, const Hook& hook, const Body& body, Sleeps sleeps)
    : detacher_(detacher) {
  if (std::holds_alternative<kernel::Declared>(hook))
    fail("a module's own event needs --backend kmod");
  const auto* raw = std::get_if<kernel::RawTracepoint>(&hook);
  if (raw != nullptr && raw->btf_id != 0)
    program_ = load(hook, Typed::everything, body, sleeps, nullptr);
  const bool is_typed = static_cast<bool>(program_);
  if (!program_ && sleeps == Sleeps::maybe) fail("this kernel's tracepoints cannot sleep");
  for (const Typed typed : {Typed::current_task, Typed::nothing}) {
    if (!program_) program_ = load(hook, typed, body, sleeps, nullptr);
  }
  if (!program_) {
    const int error = errno;
    std::string log;
    load(hook, Typed::nothing, body, sleeps, &log);
    const std::vector<std::string> lines = split(log.c_str(), '\n');  // NOLINT(*-string-cstr)
    // The last line is statistics, and the one before it the reason.
    if (lines.size() < 2) throw SystemError("the kernel refuses an eBPF program", error);
    fail("the kernel refuses an eBPF program: {}", lines[lines.size() - 2]);
  }
  attach(hook, is_typed);
}

void Program::attach(const Hook& hook, bool is_typed) {
  if (const auto* raw = std::get_if<kernel::RawTracepoint>(&hook)) {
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
