// Emits numbered events. Numbers start at 0 and run on across commands, recorded or not.
//
//   emitter COMMAND...   runs the commands and ends, as in: emitter info 100 warning 1
//   emitter              prints "ready", then answers each command on standard input with a line
//
//   error|warning|info|debug N   N events emitter:LEVEL at that level; answers "done"
//   other N                      N events other:info; answers "done"
//   text BYTES                   one emitter:text with a string of that length; answers "done"
//   enabled EVENT                answers "yes" or "no"; EVENT is one of the words above

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracer/tracepoint.h>

TRACER_EVENT_LEVEL(emitter, error, ERROR, (u64, number));
TRACER_EVENT_LEVEL(emitter, warning, WARNING, (u64, number));
TRACER_EVENT(emitter, info, (u64, number));
TRACER_EVENT_LEVEL(emitter, debug, DEBUG, (u64, number));
TRACER_EVENT(emitter, text, (u64, number), (string, text));
TRACER_EVENT(other, info, (u64, number));

static uint64_t next_number;

static bool is(const char* word, const char* expected) { return strcmp(word, expected) == 0; }

static _Noreturn void fail(const char* problem, const char* word) {
  fprintf(stderr, "emitter: %s '%s'\n", problem, word);
  exit(2);
}

static bool enabled(const char* event) {
  if (is(event, "error")) return TRACER_ENABLED(emitter, error);
  if (is(event, "warning")) return TRACER_ENABLED(emitter, warning);
  if (is(event, "info")) return TRACER_ENABLED(emitter, info);
  if (is(event, "debug")) return TRACER_ENABLED(emitter, debug);
  if (is(event, "text")) return TRACER_ENABLED(emitter, text);
  if (is(event, "other")) return TRACER_ENABLED(other, info);
  fail("unknown event", event);
}

static void emit(const char* event, uint64_t number) {
  if (is(event, "info")) {
    TRACER_EMIT(emitter, info, number);
  } else if (is(event, "error")) {
    TRACER_EMIT(emitter, error, number);
  } else if (is(event, "warning")) {
    TRACER_EMIT(emitter, warning, number);
  } else if (is(event, "debug")) {
    TRACER_EMIT(emitter, debug, number);
  } else if (is(event, "other")) {
    TRACER_EMIT(other, info, number);
  } else {
    fail("unknown command", event);
  }
}

static void emit_text(size_t length, uint64_t number) {
  char* text = calloc(length + 1, 1);
  if (text == NULL) fail("no memory for", "text");
  memset(text, 'x', length);
  TRACER_EMIT(emitter, text, number, text);
  free(text);
}

static const char* execute(const char* command, const char* argument) {
  if (is(command, "enabled")) return enabled(argument) ? "yes" : "no";
  char* end = NULL;
  const uint64_t count = strtoull(argument, &end, 10);
  if (*end != '\0') fail("bad number", argument);
  if (is(command, "text")) {
    emit_text(count, next_number++);
  } else {
    for (uint64_t i = 0; i < count; ++i) emit(command, next_number++);
  }
  return "done";
}

int main(int argc, char** argv) {
  if (argc % 2 == 0) fail("no argument for", argv[argc - 1]);
  for (int i = 1; i < argc; i += 2) execute(argv[i], argv[i + 1]);
  if (argc > 1) return 0;

  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char command[32];
  char argument[32];
  while (scanf("%31s %31s", command, argument) == 2) puts(execute(command, argument));
  return 0;
}
