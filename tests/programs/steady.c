// steady PAUSE_US: one thread emits numbered events, in bursts of 100 with that pause between them,
// until its standard input ends. It prints "ready" first, and last how many it emitted. It stays on
// one CPU, so that its events are in one ring.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracer/tracepoint.h>

TRACER_EVENT(steady, step, (u64, number), (string, text));

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const struct timespec pause = {0, 1000 * strtol(arguments[1], NULL, 10)};
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  sched_setaffinity(0, sizeof here, &here);
  setvbuf(stdout, NULL, _IOLBF, 0);

  uint64_t number = 0;
  struct pollfd input = {0, POLLIN, 0};
  do {
    for (int step = 0; step < 100; ++step, ++number) {
      TRACER_EMIT(steady, step, number, &"abcdefg"[number % 7]);
    }
    if (number == 100) puts("ready");
  } while (ppoll(&input, 1, &pause, NULL) == 0);
  printf("%" PRIu64 "\n", number);
  return 0;
}
