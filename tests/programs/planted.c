/*
 * Workloads with a known cause of slowness. Each prints what it measured of itself.
 *
 *   planted mutex | hog | inversion | files FILE | direct DISK | cold DISK
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <tracer/tracepoint.h>

TRACER_EVENT(planted, start);
TRACER_EVENT(planted, finish);

enum { MILLISECOND = 1000000, PAGE = 4096, MEBIBYTE = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t first_turn;
static sem_t second_turn;
static atomic_bool is_wanted;
static atomic_bool has_hogged;

static void check(bool holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

static long read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000L * MILLISECOND + now.tv_nsec;
}

static void sleep_for(long milliseconds) {
  nanosleep(&(struct timespec){0, milliseconds * MILLISECOND}, NULL);
}

__attribute__((noinline, no_sanitize("address", "undefined"))) void burn(void) {
  for (volatile int round = 0; round < 200000; round = round + 1) {
  }
}

static void compute_for(long milliseconds) {
  const long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;
  while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) burn();
}

static void become(const char* name, int priority) {
  prctl(PR_SET_NAME, name);
  if (priority != 0)
    check(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0, "real time");
}

/* New threads inherit it. */
static void stay_on_this_cpu(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  check(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "affinity");
}

static pthread_t start(void* (*body)(void*)) {
  pthread_t thread;
  check(pthread_create(&thread, NULL, body, NULL) == 0, "thread");
  return thread;
}

static void* sleep_with_lock(void* unused) {
  become("sleeper", 0);
  pthread_mutex_lock(&lock);
  sem_post(&first_turn);
  while (!is_wanted) sleep_for(1);
  sleep_for(300);
  pthread_mutex_unlock(&lock);
  return unused;
}

static void wait_for_sleeper(void) {
  become("waiter", 0);
  const pthread_t sleeper = start(sleep_with_lock);
  sem_wait(&first_turn);
  const long begin = read_clock(CLOCK_MONOTONIC);
  {
    TRACER_SPAN(planted, request);
    is_wanted = true;
    pthread_mutex_lock(&lock);
  }
  printf("%ld\n", read_clock(CLOCK_MONOTONIC) - begin);
  pthread_join(sleeper, NULL);
}

static void* hog_cpu(void* unused) {
  become("hog", 20);
  sem_post(&first_turn);
  compute_for(200);
  has_hogged = true;
  return unused;
}

/* A thread of its own, since in a slow guest the start-up of main() can outweigh the hog. */
static void* suffer_hog(void* unused) {
  stay_on_this_cpu();
  become("victim", 10);
  const long begin = read_clock(CLOCK_MONOTONIC);
  /* A hog that blocks for a moment, as on a page, lets the victim in. Then another has a go. */
  for (bool waited_for_all = false; !waited_for_all;) {
    has_hogged = false;
    const pthread_t hog = start(hog_cpu);
    sem_wait(&first_turn);
    waited_for_all = has_hogged;
    if (waited_for_all) printf("%ld\n", read_clock(CLOCK_MONOTONIC) - begin);
    pthread_join(hog, NULL);
  }
  return unused;
}

static void* hold_lock(void* unused) {
  become("low", 10);
  sem_wait(&first_turn);
  pthread_mutex_lock(&lock);
  sem_post(&second_turn);
  while (!is_wanted) {
  }
  pthread_mutex_unlock(&lock);
  return unused;
}

static void* come_between(void* unused) {
  become("medium", 20);
  compute_for(150);
  return unused;
}

/* Thirty jobs, of which the middle one meets the inversion. */
static void run_jobs(void) {
  stay_on_this_cpu();
  become("high", 30);
  const pthread_t low = start(hold_lock);
  for (int job = 0; job < 30; ++job) {
    if (job == 15) {
      sem_post(&first_turn);
      sem_wait(&second_turn);
    }
    sleep_for(20);
    const long begin = read_clock(CLOCK_MONOTONIC);
    TRACER_EMIT(planted, start);
    if (job == 15) pthread_detach(start(come_between));
    is_wanted = job >= 15;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    TRACER_EMIT(planted, finish);
    if (job == 15) printf("%ld\n", read_clock(CLOCK_MONOTONIC) - begin);
  }
  pthread_join(low, NULL);
}

/* Writes 100 pages in order, reads 40 pieces backwards, and holds the file for a while. */
static void use_file(const char* path) {
  static char bytes[PAGE];
  const int first = open(path, O_RDWR | O_CREAT, 0600);
  const int fd = dup(first);
  check(fd >= 0 && close(first) == 0, path);
  for (int page = 0; page < 100; ++page) check(write(fd, bytes, PAGE) == PAGE, "write");
  for (int page = 40; page > 0; --page) check(pread(fd, bytes, 512, page * PAGE) == 512, "read");
  sleep_for(200);
  close(fd);
  for (int attempt = 0; attempt < 7; ++attempt) check(rmdir(path) != 0, "rmdir");
}

/* 64 small writes in order, and 16 large reads a mebibyte apart. */
static void bypass_cache(const char* path) {
  _Alignas(PAGE) static char bytes[16 * PAGE];
  const int fd = open(path, O_RDWR | O_DIRECT);
  for (int page = 0; page < 64; ++page) check(write(fd, bytes, PAGE) == PAGE, path);
  for (long piece = 1; piece <= 16; ++piece)
    check(pread(fd, bytes, sizeof bytes, piece * MEBIBYTE) == sizeof bytes, path);
}

static long major_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_majflt;
}

/* Touches a page every four mebibytes, and then one that was read ahead of each. */
static void touch_cold_pages(const char* path) {
  const int fd = open(path, O_RDONLY);
  const volatile char* bytes = mmap(NULL, 48 * MEBIBYTE, PROT_READ, MAP_SHARED, fd, 0);
  check(bytes != MAP_FAILED && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0, path);
  const long before = major_faults();
  for (long piece = 1; piece <= 10; ++piece) (void)bytes[piece * 4 * MEBIBYTE];
  sleep_for(100);
  for (long piece = 1; piece <= 10; ++piece) (void)bytes[piece * 4 * MEBIBYTE - 16 * PAGE];
  printf("%ld\n", major_faults() - before);
}

int main(int count, char** words) {
  sem_init(&first_turn, 0, 0);
  sem_init(&second_turn, 0, 0);
  const char* name = count > 1 ? words[1] : "";
  if (strcmp(name, "mutex") == 0) {
    wait_for_sleeper();
  } else if (strcmp(name, "hog") == 0) {
    pthread_join(start(suffer_hog), NULL);
  } else if (strcmp(name, "inversion") == 0) {
    run_jobs();
  } else if (count == 3 && strcmp(name, "files") == 0) {
    use_file(words[2]);
  } else if (count == 3 && strcmp(name, "direct") == 0) {
    bypass_cache(words[2]);
  } else if (count == 3 && strcmp(name, "cold") == 0) {
    touch_cold_pages(words[2]);
  } else {
    return 2;
  }
  return 0;
}
