// Any tracer's hook on system calls slows every process, so each sample attaches and detaches.

#include <bpf/bpf.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "bench/driver/ftrace.h"
#include "bench/driver/kernel_tracer.h"
#include "bench/driver/measure.h"
#include "bench/driver/recording.h"
#include "lib/base/text.h"

namespace tracer::bench {
namespace {

constexpr int rounds = 7;
constexpr int bursts = 7;
constexpr uint64_t calls_in_a_burst = 50'000;
constexpr uint64_t events_in_a_call = 2;

double ns_per_call(Workload& workload) {
  Samples samples;
  for (int i = 0; i < bursts; ++i) {
    samples.push_back(workload.run("getppid", calls_in_a_burst, 1).ns_per_event());
  }
  return median(samples);
}

void check_recorded(std::string_view tracer, uint64_t recorded, const Workload& workload) {
  const uint64_t emitted = workload.emitted() * events_in_a_call;
  if (recorded < emitted) {
    fail("{} recorded {} of {} events; run again on a quieter machine", tracer, recorded, emitted);
  }
}

// The pair with the least to record that this kernel offers.
std::string_view peer_events() {
  return has_tracepoint_group("syscalls") ? "syscalls:sys_enter_getppid,syscalls:sys_exit_getppid"
                                          : "raw_syscalls:sys_enter,raw_syscalls:sys_exit";
}

double untraced(const Environment& environment) {
  Workload workload(environment, "unlinked");
  return ns_per_call(workload);
}

// What any eBPF program on these two tracepoints costs before it does anything else.
double under_empty_hook(const Environment& environment, bool reads_clock) {
  std::vector<bpf_insn> code{{BPF_ALU64 | BPF_MOV, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  if (reads_clock) code.insert(code.begin(), {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ktime_get_ns});
  const Fd program(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "Dual MIT/GPL", code.data(),
                                 code.size(), nullptr));
  const Fd entry(bpf_raw_tracepoint_open("sys_enter", program.get()));
  const Fd exit(bpf_raw_tracepoint_open("sys_exit", program.get()));
  if (!entry || !exit) fail_errno("cannot attach an empty program");
  return untraced(environment);
}

double under_histogram(const Environment& environment, const KernelTracer& tracer) {
  Workload workload(environment, "unlinked");
  tracer.start_session(workload.pid(), "--syscall getppid --aggregate histogram:$duration");
  const test::BpfPrograms programs = tracer.programs();
  const double cost = ns_per_call(workload);
  const auto stats = nlohmann::json::parse(tracer.control("stats --json"));
  tracer.control("destroy");
  tracer.clean_up(programs);
  check_recorded("tracer",
                 events_in_a_call * stats.at("aggregates").at(0).at("count").get<uint64_t>(),
                 workload);
  return cost;
}

double under_bpftrace(const Environment& environment, const KernelTracer& tracer) {
  Workload workload(environment, "unlinked");
  const std::vector<std::string> events = split(peer_events(), ',');
  Process bpftrace(tracer.command(
      {"bpftrace", "-q", "-B", "none", "-e",
       fmt::format(
           "tracepoint:{} /pid == {}/ {{ @start[tid] = nsecs }} "
           "tracepoint:{} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }} "
           "interval:ms:100 /!@ready/ {{ @ready = 1; print(\"ready\") }}",
           events[0], workload.pid(), events[1])}));
  bpftrace.read_line();
  const double cost = ns_per_call(workload);
  kill(bpftrace.pid(), SIGINT);
  const test::Result result = bpftrace.wait();
  if (result.out.find("@ns") == std::string::npos)
    fail("bpftrace made no histogram\n{}", result.err);
  return cost;
}

double under_tracer(const Environment& environment, const KernelTracer& tracer) {
  Workload workload(environment, "unlinked");
  tracer.start_session(workload.pid(), "--syscall getppid");
  const test::BpfPrograms programs = tracer.programs();
  const double cost = ns_per_call(workload);
  tracer.control("stop");
  const auto status = nlohmann::json::parse(tracer.control("status --json"));
  tracer.control("destroy");
  tracer.clean_up(programs);
  check_recorded("tracer", status.at("totals").at("events"), workload);
  return cost;
}

double under_ftrace(const Environment& environment) {
  Workload workload(environment, "unlinked");
  const FtraceInstance instance;
  instance.start(workload.pid(), peer_events());
  const double cost = ns_per_call(workload);
  check_recorded("ftrace", instance.events_written(), workload);
  return cost;
}

double under_perf(const Environment& environment, const KernelTracer& tracer) {
  Workload workload(
      tracer.command({"perf", "record", "--quiet", "--no-buildid", "--no-bpf-event",
                      "--output=perf.data", "--mmap-pages=64M", "--event",
                      std::string(peer_events()), "--", environment.workload("unlinked")}));
  const double cost = ns_per_call(workload);
  const test::Result result = workload.finish();
  if (result.status != 0) fail("perf record failed\n{}", result.err);

  constexpr std::string_view label = "SAMPLE events:";
  const std::string counts =
      test::run_ok(tracer.command({"perf", "report", "--input=perf.data", "--stats"})).out;
  const size_t at = counts.find(label);
  if (at == std::string::npos) fail("perf report counts no samples\n{}", counts);
  check_recorded("perf", std::stoull(counts.substr(at + label.size())), workload);
  std::filesystem::remove(tracer.path("perf.data"));
  return cost;
}

void measure_syscall(const Environment& environment, Report& report) {
  if (!may_trace_kernel("syscall")) return;
  mount_tracefs_privately();
  const KernelTracer tracer(environment);
  Samples plain;
  Samples with_hook;
  Samples with_clock;
  Samples with_tracer;
  Samples with_histogram;
  Samples with_bpftrace;
  Samples with_ftrace;
  Samples with_perf;
  // The machine's speed drifts, so each tracer is compared with the untraced runs on either side.
  plain.push_back(untraced(environment));
  const auto add = [&](Samples& samples, double traced) {
    const double before = plain.back();
    plain.push_back(untraced(environment));
    samples.push_back((traced - (before + plain.back()) / 2) / events_in_a_call);
  };
  for (int round = 0; round < rounds; ++round) {
    add(with_tracer, under_tracer(environment, tracer));
    add(with_hook, under_empty_hook(environment, false));
    add(with_clock, under_empty_hook(environment, true));
    add(with_histogram, under_histogram(environment, tracer));
    add(with_bpftrace, under_bpftrace(environment, tracer));
    add(with_ftrace, under_ftrace(environment));
    add(with_perf, under_perf(environment, tracer));
  }
  Report::without_target("syscall: getppid, untraced", "ns", {median(plain)});
  Report::without_target("syscall: added to an event by an empty hook", "ns", {median(with_hook)});
  Report::without_target("syscall: by one that reads the clock", "ns", {median(with_clock)});
  report.at_most(median(with_hook) + 40, "syscall: added to an event by tracer", "ns",
                 {median(with_tracer)});
  report.lower_by(
      1, "syscall: added to a call by a histogram, beside bpftrace", "ns",
      {events_in_a_call * median(with_histogram), events_in_a_call * median(with_bpftrace)});
  Report::without_target("syscall: added to an event by ftrace", "ns", {median(with_ftrace)});
  Report::without_target("syscall: added to an event by perf record", "ns", {median(with_perf)});
  report.at_most(0.7, "syscall: tracer's cost over ftrace's", "ratio",
                 {median(with_tracer) / median(with_ftrace)});
  report.at_most(0.35, "syscall: tracer's cost over perf record's", "ratio",
                 {median(with_tracer) / median(with_perf)});
}

const Measure syscall_cost("syscall",
                           "the cost of a kernel event, beside ftrace, perf and bpftrace (root)",
                           measure_syscall);

}  // namespace
}  // namespace tracer::bench
