// crowd PROCESSES TYPES: forks that many processes, each of which registers that many event types
// of its own and emits each once. Prints "ready" when all have; they end with standard input.

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tracer/tracepoint.h>
#include <unistd.h>

static void emit_own_types(long first, long count) {
  static const struct tracer_field field = {"number", NULL, 0, TRACER_TYPE_U64,
                                            TRACER_SHAPE_SCALAR};
  struct tracer_event** events = calloc(count, sizeof(void*));
  for (long index = 0; index < count; ++index) {
    char* name = malloc(32);
    snprintf(name, 32, "crowd:type_%ld", first + index);
    events[index] = malloc(sizeof **events);
    *events[index] = (struct tracer_event){
        NULL, sizeof **events, TRACER_EVENT_VERSION, TRACER_LEVEL_INFO, TRACER_ROLE_EVENT, 1,
        name, &field};
  }
  tracer_register_events(events, events + count);
  for (long index = 0; index < count; ++index) {
    const uint64_t arguments[3] = {first + index};
    const void* handle = NULL;
    while ((handle = __atomic_load_n(&events[index]->enabled, __ATOMIC_ACQUIRE)) == NULL)
      usleep(20000);
    tracer_emit(handle, arguments);
  }
}

int main(int count, char** arguments) {
  int done[2];
  char byte = 0;
  if (count != 3 || pipe(done) != 0) return 2;
  const long processes = strtol(arguments[1], NULL, 10);
  const long types = strtol(arguments[2], NULL, 10);
  for (long number = 0; number < processes; ++number) {
    if (fork() != 0) continue;
    emit_own_types(number * types, types);
    _exit(write(done[1], &byte, 1) == 1 && read(0, &byte, 1) == 0 ? 0 : 1);
  }
  for (long number = 0; number < processes; ++number) {
    if (read(done[0], &byte, 1) != 1) return 1;
  }
  puts("ready");
  fflush(stdout);
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) return 1;
  }
  return 0;
}
