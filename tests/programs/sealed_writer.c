// Emits one event, then 20,000 more under a filter that kills the process on any system call but
// the one that ends it.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(sealed, step, (u32, number), (string, text));

int main(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
      // Where the clock source has no vDSO support, reading the time is a system call.
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  TRACER_EMIT(sealed, step, 0, "warm");
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    return 1;
  }
  for (unsigned number = 1; number <= 20000; ++number) TRACER_EMIT(sealed, step, number, "sealed");
  return (int)syscall(SYS_exit_group, 0);
}
