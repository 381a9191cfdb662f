/* Spans in code that is both C and C++. */
#include <pthread.h>

#include <tracer/tracepoint.h>

TRACER_SPAN_EVENT(scope, request, (u32, number), (string, path));
TRACER_SPAN_EVENT(scope, bare);
TRACER_EVENT(scope, inside);
TRACER_SPAN_EVENT(handover, job, (u32, number));
TRACER_EVENT(report, ids, (u64, job), (u64, wait));

static void leave_early(void) {
  for (int round = 0;; ++round) {
    TRACER_SPAN(scope, round);
    if (round == 1) return;
  }
}

static void nest(void) {
  TRACER_SPAN(scope, request, 7, "/cart");
  TRACER_SPAN(scope, bare);
  leave_early();
  TRACER_EMIT(scope, inside);
}

static uint64_t job;
static uint64_t wait;

static void* finish(void* result) {
  TRACER_SPAN_END(handover, job, job);
  TRACER_SPAN_END(handover, wait, wait);
  TRACER_SPAN_END(handover, wait, 0);
  return result;
}

int main(void) {
  nest();
  job = TRACER_SPAN_BEGIN(handover, job, 9);
  wait = TRACER_SPAN_BEGIN(handover, wait);
  pthread_t worker;
  pthread_attr_t defaults;
  void* result = &worker;
  if (pthread_attr_init(&defaults) != 0) return 1;
  if (pthread_create(&worker, &defaults, finish, result) != 0) return 1;
  if (pthread_join(worker, &result) != 0) return 1;
  TRACER_EMIT(report, ids, job, wait);
  return 0;
}
