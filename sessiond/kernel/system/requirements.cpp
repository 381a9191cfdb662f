#include "sessiond/kernel/system/requirements.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "lib/base/error.h"
#include "lib/base/file.h"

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

}  // namespace tracer::sessiond::kernel
