// says TEXT...: an event for each argument, with the text and its first two bytes.

#include <tracer/tracepoint.h>

TRACER_ENUM(mood, (calm, 0), (cross, 1));
TRACER_EVENT(says, word, (string, text), (enumeration(mood), mood), (bytes, bytes));

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index)
    TRACER_EMIT(says, word, arguments[index], 0, arguments[index], 2);
  return 0;
}
