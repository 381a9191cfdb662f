#pragma once

// What the host_* programs share. Each plays the scenario that its first argument names.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(host, step, (i32, number), (i32, pid));

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static inline void require(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s does not hold (errno %d)\n", line, condition, errno);
  _exit(1);
}

static inline void step(int number) { TRACER_EMIT(host, step, number, getpid()); }

static inline void answer(long number) {
  printf("%ld\n", number);
  fflush(stdout);
}

// Prints the pid. Then, until the input ends, emits the step that each line gives, unless that is
// 0, and answers whether the event is enabled.
static inline void serve(void) {
  answer(getpid());
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (atoi(line) != 0) step(atoi(line));
    answer(TRACER_ENABLED(host, step));
  }
}

static inline void await_child(pid_t child) {
  int status = -1;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

static inline void on_signal(int number, void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  REQUIRE(sigaction(number, &action, NULL) == 0);
}

// The kernel allows this only to a process with one thread, and it then does nothing.
static inline bool is_only_thread(void) { return unshare(CLONE_THREAD) == 0; }

typedef struct {
  const char* name;  // null ends a list
  void (*play)(void);
} Scenario;

static inline int play(const Scenario* scenarios, const char* name) {
  for (; name != NULL && scenarios->name != NULL; ++scenarios) {
    if (strcmp(scenarios->name, name) != 0) continue;
    scenarios->play();
    return 0;
  }
  fputs("no such scenario\n", stderr);
  return 2;
}
