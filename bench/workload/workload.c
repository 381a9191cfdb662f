// What is measured, built once for each tracer. With an argument it prints the time at which
// main() began, emits one event and ends. Otherwise it prints "ready" and takes commands:
//
//   integers COUNT THREADS   each thread emits COUNT events, on a CPU of its own
//   string COUNT THREADS     the same with a 32-byte string
//   span COUNT THREADS       the same with spans, each of which counts as one event
//   getppid COUNT THREADS    each thread makes COUNT system calls, which count as events
//   set COUNT THREADS        each thread sets a variable COUNT times, if the tracer has them
//   paced NANOSECONDS RATE   one thread emits RATE events a second, or as many as it can
//   timed COUNT PERIOD       one thread emits COUNT events PERIOD ns apart, and times each
//   bursts COUNT LENGTH      one thread emits COUNT times 500 events, and idles 2 ms after each
//   500.
//                            They have a string of this length, if it is not 0
//   span-bursts COUNT 0      the same with spans
//   cold COUNT LENGTH        one thread emits COUNT events, and sweeps its caches before each
//
// The answer is "EVENTS ELAPSED_NS CPU_NS PAGE_FAULTS", summed over the threads. Idling and
// sweeping are not in the elapsed time. After `timed` comes a second line, with "NANOSECONDS COUNT"
// for each duration that occurred, in rising order.

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "loops.h"

enum { max_threads = 2, events_between_clock_reads = 512, max_duration_ns = 100000 };
enum { burst_events = 500, burst_pause_us = 2000, max_text_size = 65535, sweep_size = 16 << 20 };

typedef struct {
  int index;
  uint64_t events;
  uint64_t elapsed_ns;
  uint64_t cpu_ns;
  uint64_t faults;
} Writer;

static char command[16];
static uint64_t amount;
static uint64_t parameter;
static uint32_t durations[max_duration_ns + 1];  // the last also counts all longer ones
static atomic_int not_yet_ready;
static char text[max_text_size + 1];

static uint64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static _Noreturn void fail(const char* problem) {
  fprintf(stderr, "workload: %s\n", problem);
  exit(1);
}

static bool is_command(const char* name) { return strcmp(command, name) == 0; }

static uint64_t page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

static uint64_t emit_some(uint64_t count) {
  if (is_command("span-bursts")) return emit_spans(count);
  return parameter == 0 ? emit_integers(count) : emit_strings(count, text);
}

static void emit_bursts(Writer* writer) {
  for (uint64_t burst = 0; burst < amount; ++burst) {
    usleep(burst_pause_us);
    now(CLOCK_MONOTONIC);  // so that the timing itself is warm
    const uint64_t start = now(CLOCK_MONOTONIC);
    writer->events += emit_some(burst_events);
    writer->elapsed_ns += now(CLOCK_MONOTONIC) - start;
  }
}

// The sweep empties the first two levels of cache and the TLB.
static void emit_cold(Writer* writer) {
  static volatile char swept[sweep_size];
  for (uint64_t event = 0; event < amount; ++event) {
    for (size_t at = 0; at < sizeof swept; at += 64) swept[at] = (char)(swept[at] + 1);
    now(CLOCK_MONOTONIC);
    const uint64_t start = now(CLOCK_MONOTONIC);
    writer->events += emit_some(1);
    writer->elapsed_ns += now(CLOCK_MONOTONIC) - start;
  }
}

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
    emit_integers(1);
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

// A tracer's own threads keep off the writer's CPU, as its daemons do.
static void move_other_threads(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  int last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &cpus)) --last;
  CPU_CLR(last, &cpus);
  DIR* threads = opendir("/proc/self/task");
  if (threads == NULL) fail("cannot list its threads");
  for (const struct dirent* entry; (entry = readdir(threads)) != NULL;) {
    const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
    if (thread != 0 && thread != getpid()) sched_setaffinity(thread, sizeof cpus, &cpus);
  }
  closedir(threads);
}

static void* write_events(void* argument) {
  Writer* writer = argument;
  pin(writer->index);
  writer->events = emit_integers(1);  // a thread's first event registers it with RCU
  --not_yet_ready;
  while (not_yet_ready > 0) sched_yield();

  const uint64_t faults_before = page_faults();
  const uint64_t cpu_start = now(CLOCK_THREAD_CPUTIME_ID);
  const uint64_t start = now(CLOCK_MONOTONIC);
  if (is_command("integers")) {
    writer->events += emit_integers(amount);
  } else if (is_command("string")) {
    writer->events += emit_strings(amount, text);
  } else if (is_command("span")) {
    writer->events += emit_spans(amount);
  } else if (is_command("getppid")) {
    writer->events = call_getppid(amount);
  } else if (is_command("set")) {
    writer->events = set_variable(amount);
  } else if (is_command("paced")) {
    writer->events += emit_paced(amount, parameter);
  } else if (is_command("timed")) {
    writer->events += emit_timed(amount, parameter);
  } else if (is_command("bursts") || is_command("span-bursts")) {
    emit_bursts(writer);
  } else if (is_command("cold")) {
    emit_cold(writer);
  } else {
    fail("unknown command");
  }
  if (writer->elapsed_ns == 0) writer->elapsed_ns = now(CLOCK_MONOTONIC) - start;
  writer->cpu_ns = now(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
  writer->faults = page_faults() - faults_before;
  return NULL;
}

static void execute(void) {
  const bool has_length = is_command("bursts") || is_command("span-bursts") || is_command("cold");
  const bool is_timed = is_command("timed");
  const int count = has_length || is_timed || is_command("paced") ? 1 : (int)parameter;
  const size_t length = has_length ? parameter : 32;
  if (length > max_text_size) fail("the string is too long");
  for (size_t at = 0; at <= length; ++at) text[at] = at < length ? (char)('a' + at % 26) : '\0';
  if (count > max_threads) fail("too many threads");
  pthread_t threads[max_threads];
  Writer writers[max_threads];
  not_yet_ready = count;
  for (int i = 0; i < count; ++i) {
    writers[i] = (Writer){.index = i};
    if (pthread_create(&threads[i], NULL, write_events, &writers[i]) != 0) fail("no thread");
  }
  Writer sum = {0};
  for (int i = 0; i < count; ++i) {
    pthread_join(threads[i], NULL);
    sum.events += writers[i].events;
    sum.elapsed_ns += writers[i].elapsed_ns;
    sum.cpu_ns += writers[i].cpu_ns;
    sum.faults += writers[i].faults;
  }
  printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", sum.events, sum.elapsed_ns,
         sum.cpu_ns, sum.faults);
  if (is_timed) print_durations();
}

int main(int argc, __attribute__((unused)) char** argv) {
  if (argc > 1) {
    printf("%" PRIu64 "\n", now(CLOCK_MONOTONIC));
    emit_integers(1);
    return 0;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  move_other_threads();
  puts("ready");
  while (scanf("%15s %" SCNu64 " %" SCNu64, command, &amount, &parameter) == 3) execute();
  return 0;
}
