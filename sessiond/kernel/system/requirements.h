#pragma once

namespace tracer::sessiond::kernel {

// Throws one line if this architecture, this process's privileges or the kernel's lockdown rule
// out kernel tracing.
void check_requirements();

// Throws unless this process may place probes in programs.
void check_user_probe_requirements();

// False under Debian's perf_event_paranoid=3, without CAP_SYS_ADMIN.
bool may_open_perf_events();
// After perf_event_open has failed. Adds the remedy, if it is for lack of rights.
[[noreturn]] void fail_perf(const char* what);

// From Linux 7 on, a task can be preempted inside a raw tracepoint's eBPF program. Until it runs
// again, the kernel skips that program for every other task on the CPU.
bool preempts_tracepoints();

}  // namespace tracer::sessiond::kernel
