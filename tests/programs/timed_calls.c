// Makes system calls that take a known least time. It prints "ready", then answers each command on
// standard input with 0.
//
//   nap MS      poll(NULL, 0, MS)
//   limit MS    sets the variable `slow` to that time
//   fork 0      a child that ends at once, and is waited for
//   exec 0      a second thread runs this program again, whose "ready" is the answer

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

static void* run_again(void* arguments) {
  char** words = arguments;
  execv(words[0], words);
  _exit(2);
}

int main(int argc, char** argv) {
  (void)argc;
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char name[32];
  long number = 0;
  while (scanf("%31s %ld", name, &number) == 2) {
    if (strcmp(name, "nap") == 0) syscall(SYS_poll, NULL, 0, number);
    if (strcmp(name, "limit") == 0) TRACER_SET(slow, number * 1000000);
    if (strcmp(name, "fork") == 0) {
      const long child = syscall(SYS_fork);
      if (child == 0) _exit(0);
      waitpid((pid_t)child, NULL, 0);
    }
    if (strcmp(name, "exec") == 0) {
      pthread_t thread;
      if (pthread_create(&thread, NULL, run_again, argv) != 0) _exit(2);
      pthread_join(thread, NULL);
    }
    puts("0");
  }
  _exit(0);
}
