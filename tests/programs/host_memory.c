// Programs whose memory or allocator is out of the library's reach.

#include "host.h"

// The header above comes first, for its feature macro.
#include <sys/resource.h>
#include <time.h>
#include <tracer/control.h>

enum { crowd = 300 };

static pthread_barrier_t may_emit;
static pthread_barrier_t all_emitted;
static atomic_int last_number;

static void* emit_with_the_crowd(void* unused) {
  pthread_barrier_wait(&may_emit);
  step(++last_number);
  step(++last_number);
  pthread_barrier_wait(&all_emitted);
  return unused;
}

static void emit_without_address_space(void) {
  pthread_t threads[crowd];
  pthread_barrier_init(&may_emit, NULL, crowd + 1);
  pthread_barrier_init(&all_emitted, NULL, crowd);
  for (int index = 0; index < crowd; ++index) threads[index] = start_thread(emit_with_the_crowd);
  answer(0);  // so that the output's buffer exists
  REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20}) == 0);
  pthread_barrier_wait(&may_emit);
  for (int index = 0; index < crowd; ++index) pthread_join(threads[index], NULL);
}

static long mapped_pages(void) {
  char line[128] = "";
  FILE* file = fopen("/proc/self/statm", "r");
  REQUIRE(file != NULL && fgets(line, sizeof line, file) != NULL && fclose(file) == 0);
  return atol(line);
}

static void* emit_once(void* unused) {
  step(++last_number);
  return unused;
}

static void emit_from_passing_threads(void) {
  long pages = 0;
  for (int count = 0; count < 2000; ++count) {
    if (count == 10) pages = mapped_pages();
    pthread_join(start_thread(emit_once), NULL);
  }
  REQUIRE(mapped_pages() == pages);
}

static void* keep_allocator_busy(void* large) {
  void* volatile blocks[512] = {NULL};
  for (unsigned turn = 0;; ++turn) {
    free(blocks[turn % 512]);
    blocks[turn % 512] = malloc(large != NULL ? 300000 : 16U << (turn / 512 % 13));
  }
  return NULL;
}

static void dump_nothing(__attribute__((unused)) void* unused) {}

// Every tenth child lives until its helper has registered.
static void fork_beside_busy_allocator(void) {
  pthread_t thread;
  static char not_null;
  start_thread(keep_allocator_busy);
  REQUIRE(pthread_create(&thread, NULL, keep_allocator_busy, &not_null) == 0);
  REQUIRE(tracer_add_state_dump(dump_nothing, NULL) == 0);
  for (int number = 1; number <= 200; ++number) {
    const pid_t child = fork();
    if (child == 0) {
      step(number);
      if (number % 10 == 0) usleep(30000);
      tracer_remove_state_dump(dump_nothing, NULL);  // takes the lock that a stuck helper holds
      _exit(0);
    }
    await_child(child);
  }
  _exit(0);
}

int main(__attribute__((unused)) int count, char** words) {
  static const Scenario scenarios[] = {{"no_address_space", emit_without_address_space},
                                       {"passing_threads", emit_from_passing_threads},
                                       {"busy_allocator", fork_beside_busy_allocator},
                                       {NULL, NULL}};
  return play(scenarios, words[1]);
}
