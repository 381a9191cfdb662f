#pragma once

#include <tracer/tracepoint.h>

TRACER_EVENT(bench, integers, (u32, small), (i64, large));
TRACER_EVENT(bench, string, (u32, small), (i64, large), (string, text));

#define EMIT(event, ...) TRACER_EMIT(bench, event, __VA_ARGS__)
#define SPAN() TRACER_SPAN(bench, span)
