#include "lib/base/truncated_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "lib/base/memory.h"

namespace tracer {

void tolerate_truncated_files() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* /*context*/) {
    const KeepErrno keep;
    const uintptr_t page = getpagesize();
    if (info->si_code != BUS_ADRERR ||
        mmap(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(info->si_addr) & -page), page,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
      (void)signal(number, SIG_DFL);
      (void)raise(number);
    }
  };
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace tracer
