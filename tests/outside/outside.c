#include <tracer/tracepoint.h>

TRACER_EVENT(outside, hello, (u32, number));

int main(void) {
  TRACER_EMIT(outside, hello, 42);
  return 0;
}
