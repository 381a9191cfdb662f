// doomed COUNT: forks that many writers, one after another. A timer kills each in full flow, at
// whatever instruction it has reached; every 50th is stopped instead, until standard input ends.
// Prints how many events were certainly finished.

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(doomed, step, (u64, number), (u64, inverse), (string, text));

static _Noreturn void write_until(int signal_number, long delay_ns, volatile uint64_t* finished) {
  struct sigevent fate = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
  const struct itimerspec delay = {.it_value.tv_nsec = delay_ns};
  timer_t timer;
  if (timer_create(CLOCK_MONOTONIC, &fate, &timer) != 0) _exit(1);
  for (int count = 0; count < 1000; ++count) {
    // After the first events, which are slow.
    if (count == 2) timer_settime(timer, 0, &delay, NULL);
    TRACER_EMIT(doomed, step, *finished, ~*finished, "in full flow");
    *finished += 1;
  }
  for (;;) pause();
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  volatile uint64_t* finished =
      mmap(NULL, sizeof *finished, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pid_t stopped[100];
  int stopped_count = 0;
  for (long number = 0; number < strtol(arguments[1], NULL, 10); ++number) {
    const int stops = number % 50 == 0 && stopped_count < 100;
    const pid_t child = fork();
    if (child == 0) write_until(stops ? SIGSTOP : SIGKILL, 4000 + number * 7919 % 6000, finished);
    int status = 0;
    if (waitpid(child, &status, WUNTRACED) != child || WIFEXITED(status)) return 1;
    if (stops) stopped[stopped_count++] = child;
  }
  printf("%llu\n", (unsigned long long)*finished);
  fflush(stdout);
  getchar();
  while (stopped_count > 0) kill(stopped[--stopped_count], SIGKILL);
  return 0;
}
