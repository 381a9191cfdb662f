#pragma once

// No tracer: each site is one load and a branch, the least that a disabled tracepoint can cost.

#include <stdlib.h>

static volatile int enabled;

#define EMIT(event, ...)                       \
  do {                                         \
    if (__builtin_expect(enabled, 0)) abort(); \
  } while (0)
