// What is measured, built once for each tracer. With an argument it prints the time at which
// main() began, emits one event and ends. Otherwise it prints "ready" and takes commands:
//
//   integers COUNT THREADS   each thread emits COUNT events, on a CPU of its own
//   string COUNT THREADS     the same with a 32-byte string
//   getppid COUNT THREADS    each thread makes COUNT system calls, which count as events
//   set COUNT THREADS        each thread sets a variable COUNT times, if the tracer has them
//   paced NANOSECONDS RATE   one thread emits RATE events a second, or as many as it can
//   timed COUNT PERIOD       one thread emits COUNT events PERIOD ns apart, and times each
//
// The answer is "EVENTS ELAPSED_NS CPU_NS", summed over the threads. After `timed` comes a second
// line, with "NANOSECONDS COUNT" for each duration that occurred, in rising order.

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "events.h"

enum { max_threads = 2, events_between_clock_reads = 512, max_duration_ns = 100000 };

typedef struct {
  int index;
  uint64_t events;
  uint64_t elapsed_ns;
  uint64_t cpu_ns;
} Writer;

static char command[16];
static uint64_t amount;
static uint64_t parameter;
static uint32_t durations[max_duration_ns + 1];  // the last also counts all longer ones
static atomic_int not_yet_ready;
// Volatile, so that the compiler cannot work out the length for either tracer.
static const char* volatile sample_text = "0123456789abcdefghijklmnopqrstuv";

static uint64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static _Noreturn void fail(const char* problem) {
  fprintf(stderr, "workload: %s\n", problem);
  exit(1);
}

static __attribute__((noinline)) uint64_t emit_integers(uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) EMIT(integers, (uint32_t)i, (int64_t)i);
  return count;
}

static __attribute__((noinline)) uint64_t emit_strings(uint64_t count) {
  __attribute__((unused)) const char* text = sample_text;
  for (uint64_t i = 0; i < count; ++i) EMIT(string, (uint32_t)i, (int64_t)i, text);
  return count;
}

#ifdef TRACER_SET
static __attribute__((noinline)) uint64_t set_variable(uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) TRACER_SET(level, i);
  return count;
}
#endif

static uint64_t call_getppid(uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) getppid();
  return count;
}

static uint64_t emit_paced(uint64_t duration_ns, uint64_t rate) {
  const uint64_t start = now(CLOCK_MONOTONIC);
  uint64_t events = 0;
  for (uint64_t elapsed = 0; elapsed < duration_ns; elapsed = now(CLOCK_MONOTONIC) - start) {
    if ((double)events * 1e9 <= (double)elapsed * (double)rate) {
      events += emit_integers(events_between_clock_reads);
    }
  }
  return events;
}

static uint64_t emit_timed(uint64_t count, uint64_t period_ns) {
  memset(durations, 0, sizeof durations);
  uint64_t before = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t due = before + period_ns;
    do before = now(CLOCK_MONOTONIC);
    while (before < due);
    EMIT(integers, (uint32_t)i, (int64_t)i);
    const uint64_t duration = now(CLOCK_MONOTONIC) - before;
    ++durations[duration < max_duration_ns ? duration : max_duration_ns];
  }
  return count;
}

static void print_durations(void) {
  for (int duration = 0; duration <= max_duration_ns; ++duration) {
    if (durations[duration] != 0) printf("%d %" PRIu32 " ", duration, durations[duration]);
  }
  putchar('\n');
}

// Counts down from the last allowed CPU; the daemons keep off that one.
static void pin(int index) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = CPU_SETSIZE - 1; cpu >= 0; --cpu) {
    if (!CPU_ISSET(cpu, &cpus) || index-- > 0) continue;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) == 0) return;
  }
  fail("cannot give each thread a CPU");
}

static void* write_events(void* argument) {
  Writer* writer = argument;
  pin(writer->index);
  writer->events = emit_integers(1);  // a thread's first event registers it with RCU
  --not_yet_ready;
  while (not_yet_ready > 0) sched_yield();

  const uint64_t cpu_start = now(CLOCK_THREAD_CPUTIME_ID);
  const uint64_t start = now(CLOCK_MONOTONIC);
  if (strcmp(command, "integers") == 0) {
    writer->events += emit_integers(amount);
  } else if (strcmp(command, "string") == 0) {
    writer->events += emit_strings(amount);
  } else if (strcmp(command, "getppid") == 0) {
    writer->events = call_getppid(amount);
#ifdef TRACER_SET
  } else if (strcmp(command, "set") == 0) {
    writer->events = set_variable(amount);
#endif
  } else if (strcmp(command, "paced") == 0) {
    writer->events += emit_paced(amount, parameter);
  } else if (strcmp(command, "timed") == 0) {
    writer->events += emit_timed(amount, parameter);
  } else {
    fail("unknown command");
  }
  writer->elapsed_ns = now(CLOCK_MONOTONIC) - start;
  writer->cpu_ns = now(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
  return NULL;
}

static void execute(void) {
  const bool is_timed = strcmp(command, "timed") == 0;
  const int count = is_timed || strcmp(command, "paced") == 0 ? 1 : (int)parameter;
  if (count > max_threads) fail("too many threads");
  pthread_t threads[max_threads];
  Writer writers[max_threads];
  not_yet_ready = count;
  for (int i = 0; i < count; ++i) {
    writers[i].index = i;
    if (pthread_create(&threads[i], NULL, write_events, &writers[i]) != 0) fail("no thread");
  }
  Writer sum = {0};
  for (int i = 0; i < count; ++i) {
    pthread_join(threads[i], NULL);
    sum.events += writers[i].events;
    sum.elapsed_ns += writers[i].elapsed_ns;
    sum.cpu_ns += writers[i].cpu_ns;
  }
  printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", sum.events, sum.elapsed_ns, sum.cpu_ns);
  if (is_timed) print_durations();
}

int main(int argc, __attribute__((unused)) char** argv) {
  if (argc > 1) {
    printf("%" PRIu64 "\n", now(CLOCK_MONOTONIC));
    emit_integers(1);
    return 0;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  while (scanf("%15s %" SCNu64 " %" SCNu64, command, &amount, &parameter) == 3) execute();
  return 0;
}
