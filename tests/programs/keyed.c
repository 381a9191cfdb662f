// keyed [TEXT VALUE]...: emits keyed:item for each pair.

#include <stdlib.h>
#include <tracer/tracepoint.h>

TRACER_EVENT(keyed, item, (string, event), (i64, signedValue), (u64, bits));

int main(int count, char** arguments) {
  for (int index = 1; index + 1 < count; index += 2) {
    const int64_t value = strtoll(arguments[index + 1], NULL, 10);
    TRACER_EMIT(keyed, item, arguments[index], value, (uint64_t)value);
  }
  return 0;
}
