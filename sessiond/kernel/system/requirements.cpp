#include "sessiond/kernel/system/requirements.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <array>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::sessiond::kernel {
namespace {

#ifdef __x86_64__
constexpr bool is_supported_architecture = true;
#else
constexpr bool is_supported_architecture = false;
#endif

bool has_capability(unsigned capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32))) != 0;
}

// Capabilities that are held in any other user namespace do not count for tracing.
bool is_in_first_user_namespace() {
  constexpr ino_t first_user_namespace = 0xeffffffd;
  struct stat status {};
  return stat("/proc/self/ns/user", &status) != 0 || status.st_ino == first_user_namespace;
}

}  // namespace

void check_requirements() {
  if (!is_supported_architecture) fail("kernel tracing works only on x86-64");
  const bool is_capable =
      has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
  if (!is_capable || !is_in_first_user_namespace()) {
    fail(
        "kernel tracing needs CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN{}; run as root, or start "
        "root's tracer-sessiond and join the group tracing",
        is_capable ? ", outside any user namespace" : "");
  }
  const std::string lockdown = read_file("/sys/kernel/security/lockdown").value_or("");
  if (lockdown.find("[confidentiality]") != std::string::npos) {
    fail("kernel tracing is forbidden by lockdown=confidentiality; boot with lockdown=integrity");
  }
}

void check_user_probe_requirements() {
  if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
    fail("this kernel has no uprobes; use a kernel with CONFIG_UPROBE_EVENTS");
  if (!has_capability(CAP_SYS_ADMIN)) {
    fail(
        "user-space probes need CAP_SYS_ADMIN, since they change other processes' code; run as "
        "root, or start root's tracer-sessiond and join the group tracing");
  }
}

bool may_open_perf_events() {
  const std::string level = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("");
  return has_capability(CAP_SYS_ADMIN) || strtol(level.c_str(), nullptr, 10) <= 2;
}

void fail_perf(const char* what) {
  const int error = errno;
  if ((error != EACCES && error != EPERM) || has_capability(CAP_SYS_ADMIN))
    throw SystemError(what, error);
  if (!may_open_perf_events()) {
    fail(
        "{}: with kernel.perf_event_paranoid above 2, perf events need CAP_SYS_ADMIN; run as root, "
        "or 'sysctl kernel.perf_event_paranoid=2'",
        what);
  }
  fail("{}: this kernel asks CAP_SYS_ADMIN for that; run as root", what);
}

bool preempts_tracepoints() {
  utsname system{};
  uname(&system);
  if (strtol(system.release, nullptr, 10) < 7 || strstr(system.version, "PREEMPT") == nullptr)
    return false;
  const bool is_dynamic = strstr(system.version, "PREEMPT_DYNAMIC") != nullptr;
  bool preempts = true;
  for (const std::string& word : split(read_file("/proc/cmdline").value_or(""), ' ')) {
    if (is_dynamic && word.starts_with("preempt="))
      preempts = !word.starts_with("preempt=none") && !word.starts_with("preempt=voluntary");
  }
  return preempts;
}

}  // namespace tracer::sessiond::kernel
