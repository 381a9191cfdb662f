// ticker EVENTS PAUSE_US: emits events that hold the clock as read just before them, and as read
// just after the previous one. Pauses vary up to PAUSE_US.

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <tracer/tracepoint.h>

TRACER_EVENT(ticker, tick, (u64, before), (u64, after_previous));

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const uint64_t events = strtoull(arguments[1], NULL, 10);
  const uint64_t max_pause = 1000 * strtoull(arguments[2], NULL, 10);
  uint64_t after = 0;
  for (uint64_t index = 0; index < events; ++index) {
    const uint64_t until = now() + (max_pause >> (index % 16)) * (index % 7 + 1) / 7;
    while (now() < until) {
    }
    TRACER_EMIT(ticker, tick, now(), after);
    after = now();
  }
  return 0;
}
