// tallied FILE: emits numbered events in bursts, on any CPU, until it is killed or its standard
// input ends. FILE then has two 64-bit counts: of the enabled events that it began, and finished.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

TRACER_EVENT(tallied, step, (i32, pid), (u64, number), (string, text));

int main(int count, char** arguments) {
  const int file = count == 2 ? open(arguments[1], O_RDWR) : -1;
  volatile uint64_t* counts = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (counts == MAP_FAILED) return 2;
  const int pid = getpid();
  const struct timespec pause = {0, 4000000};
  for (struct pollfd input = {0, POLLIN, 0}; ppoll(&input, 1, &pause, NULL) == 0;) {
    for (int step = 0; step < 40 && TRACER_ENABLED(tallied, step); ++step) {
      const uint64_t number = counts[0]++;
      TRACER_EMIT(tallied, step, pid, number, &"abcdefg"[number % 7]);
      ++counts[1];
    }
  }
  return 0;
}
