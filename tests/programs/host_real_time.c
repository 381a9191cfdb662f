// A loop under a filter that kills the process on a system call. Prints its page faults after a
// warm-up of 2,000 events; 40,000 more follow. `locked` instead locks its memory and serves.

#include "host.h"

// The header above comes first, for its feature macro.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define ALLOW(call) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void forbid_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      ALLOW(SYS_getrusage),
      ALLOW(SYS_write),
      ALLOW(SYS_exit_group),
      ALLOW(SYS_clock_gettime),  // a system call where the clock source has no vDSO support
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void move_to(size_t cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

static long faults_during(int events) {
  struct rusage before;
  struct rusage after;
  getrusage(RUSAGE_THREAD, &before);
  for (int number = 0; number < events; ++number) TRACER_EMIT(host, step, number, 0);
  getrusage(RUSAGE_THREAD, &after);
  return after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt;
}

static void loop(void) {
  move_to((size_t)sched_getcpu());
  faults_during(2000);
  forbid_system_calls();
  char text[32];
  const int length = snprintf(text, sizeof text, "%ld\n", faults_during(40000));
  syscall(SYS_exit_group, write(STDOUT_FILENO, text, (size_t)length) != length);
}

// Resuming waits until the child has registered.
static void loop_in_child(void) {
  const pid_t child = fork();
  if (child != 0) {
    await_child(child);
    return;
  }
  REQUIRE(tracer_pause_helper() == 0 && tracer_resume_helper() == 0);
  loop();
}

// Writes on two CPUs, if it has them.
static void serve_locked(void) {
  REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  int used = 0;
  for (size_t cpu = 0; cpu < CPU_SETSIZE && used < 2; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    move_to(cpu);
    step(++used);
  }
  REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  serve();
}

int main(__attribute__((unused)) int count, char** words) {
  static const Scenario scenarios[] = {
      {"loop", loop}, {"child", loop_in_child}, {"locked", serve_locked}, {NULL, NULL}};
  return play(scenarios, words[1]);
}
