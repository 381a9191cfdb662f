// A span with an inner one that sleeps, a span that another thread ends, and two that overlap.

#include <poll.h>
#include <pthread.h>
#include <tracer/tracepoint.h>

TRACER_SPAN_EVENT(nested, outer, (string, text));
TRACER_EVENT(nested, Case, (u8, cpu), (f64, select));
TRACER_EVENT(nested, case, (u8, X), (u8, x));

static void* finish(void* span) {
  TRACER_SPAN_END(nested, handed, *(uint64_t*)span);
  return NULL;
}

int main(void) {
  {
    TRACER_SPAN(nested, outer, "\"); DROP TABLE x; --");
    TRACER_SPAN(nested, inner);
    poll(NULL, 0, 20);
    TRACER_EMIT(nested, Case, 200, 1.5);
    TRACER_EMIT(nested, case, 1, 2);
  }
  uint64_t handed = TRACER_SPAN_BEGIN(nested, handed);
  pthread_t thread;
  pthread_create(&thread, NULL, finish, &handed);
  pthread_join(thread, NULL);

  const uint64_t first = TRACER_SPAN_BEGIN(nested, first);
  const uint64_t second = TRACER_SPAN_BEGIN(nested, second);
  TRACER_SPAN_END(nested, first, first);
  TRACER_SPAN_END(nested, second, second);
  return TRACER_SPAN_BEGIN(nested, endless) == 0;
}
