// Prints "ready", then answers each command on standard input with "done":
//
//   orders N    N events filtered:order, numbered from 0
//   spans N     N spans filtered:work
//   set N       sets the variable `limit`
//   child N     a forked child emits N orders
//   scribble 0  tries to make each mapping of variables writable, and to write there
//   flow 0      orders until standard input has something more
//
// With an argument, it first has the kernel refuse it any new executable memory.

#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_ENUM(kind, (even, 0), (odd, 1));
TRACER_EVENT(filtered, order, (string, path), (i64, number), (enumeration(kind), kind), (f64, half),
             (sequence(i64), twice));
TRACER_EVENT(filtered, other, (u8, flag));
TRACER_SPAN_EVENT(filtered, work, (i64, number));

static void order(int64_t number) {
  char path[32];
  snprintf(path, sizeof path, "/shop/%lld.html", (long long)number);
  const int64_t twice[] = {number, 2 * number};
  TRACER_EMIT(filtered, order, path, number, number % 2, (double)number / 2, twice, number % 3);
}

static void orders(int64_t count) {
  for (int64_t number = 0; number < count; ++number) order(number);
}

static void refuse_executable_memory(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0) {
    exit(1);
  }
}

static void scribble(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  int pages = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, "bpf-map") == NULL && strstr(line, "tracer-variables") == NULL) continue;
    int64_t* page = (int64_t*)strtoull(line, NULL, 16);
    if (mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0) *page = -1;
    ++pages;
  }
  fclose(maps);
  if (pages == 0) exit(1);
}

static void flow(void) {
  struct pollfd input = {0, POLLIN, 0};
  puts("flowing");
  for (int64_t number = 0; number % 10 != 0 || poll(&input, 1, 1) == 0; ++number) order(number);
}

int main(int argc, __attribute__((unused)) char** argv) {
  if (argc > 1) refuse_executable_memory();
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char command[16];
  for (long long amount = 0; scanf("%15s %lld", command, &amount) == 2; puts("done")) {
    if (strcmp(command, "orders") == 0) orders(amount);
    if (strcmp(command, "set") == 0) TRACER_SET(limit, amount);
    if (strcmp(command, "scribble") == 0) scribble();
    if (strcmp(command, "flow") == 0) flow();
    for (int64_t number = 0; strcmp(command, "spans") == 0 && number < amount; ++number) {
      TRACER_SPAN(filtered, work, number);
    }
    if (strcmp(command, "child") == 0) {
      if (fork() == 0) {
        orders(amount);
        _exit(0);
      }
      wait(NULL);
    }
  }
  TRACER_EMIT(filtered, other, 1);
  return 0;
}
