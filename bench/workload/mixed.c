/*
 * Usage: mixed ROUNDS
 * Something for every analysis: two threads on one CPU take turns, each turn in a span, and between
 * turns one of them takes a page fault and reads a file, now and then from the disk.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tracer/tracepoint.h>

enum { PAGE = 4096, PAGES = 256 };

static int requests[2];
static int replies[2];

static void check(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

static void* serve(void* unused) {
  for (char byte; read(requests[0], &byte, 1) == 1;)
    check(write(replies[1], &byte, 1) == 1, "reply");
  return unused;
}

int main(int count, char** words) {
  _Alignas(PAGE) static char bytes[PAGE];
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  check(count == 2 && sched_setaffinity(0, sizeof cpus, &cpus) == 0, "set-up");
  const int cached = open("mixed.data", O_RDWR | O_CREAT, 0600);
  for (int page = 0; page < PAGES; ++page) check(write(cached, bytes, PAGE) == PAGE, "mixed.data");
  const int direct = open("mixed.data", O_RDONLY | O_DIRECT);
  char* memory = mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_t server;
  check(
      pipe(requests) == 0 && pipe(replies) == 0 && pthread_create(&server, NULL, serve, NULL) == 0,
      "set-up");
  for (long round = atol(words[1]); round > 0; --round) {
    TRACER_SPAN(mixed, turn);
    check(write(requests[1], bytes, 1) == 1 && read(replies[0], bytes, 1) == 1, "turn");
    const long offset = round % PAGES * PAGE;
    memory[offset] = 1;
    check(pread(offset == 0 ? direct : cached, bytes, PAGE, round * 37 % PAGES * PAGE) == PAGE,
          "read");
    if (offset == 0) madvise(memory, PAGES * PAGE, MADV_DONTNEED);
  }
  close(requests[1]);
  return pthread_join(server, NULL);
}
