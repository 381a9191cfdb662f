// A correct program with threads, descriptors and children, for the checking tools to look at.

#include "host.h"

TRACER_EVENT(other, text, (string, text), (bytes, body));

static int pipe_ends[2];
static int handed_over;  // ordered by the pipe alone

static void dump(__attribute__((unused)) void* unused) { TRACER_PRINTF("state"); }

static void* emit_texts(void* unused) {
  for (size_t length = 1; length < 2000; length *= 3) {
    char* const text = calloc(length + 1, 1);
    memset(text, 'x', length);
    TRACER_EMIT(other, text, text, text, length);
    free(text);
  }
  return unused;
}

static void* take_over(void* unused) {
  char byte;
  REQUIRE(read(pipe_ends[0], &byte, 1) == 1 && handed_over == 1);
  return emit_texts(unused);
}

static void work_beside_a_thread(void (*work)(void)) {
  REQUIRE(pipe(pipe_ends) == 0);
  const pthread_t thread = start_thread(take_over);
  work();
  handed_over = 1;
  REQUIRE(write(pipe_ends[1], "", 1) == 1);
  emit_texts(NULL);
  pthread_join(thread, NULL);
  REQUIRE(close(pipe_ends[0]) == 0 && close(pipe_ends[1]) == 0);
}

static void fork_briefly(void) {
  const pid_t child = fork();
  if (child == 0) {
    step(8);
    _exit(0);
  }
  await_child(child);
}

int main(void) {
  step(1);
  const pid_t child = fork();
  if (child == 0) {
    step(2);
    REQUIRE(tracer_add_state_dump(dump, NULL) == 0);
    work_beside_a_thread(serve);
    return 0;
  }
  await_child(child);
  work_beside_a_thread(fork_briefly);
  step(9);
  return 0;
}
