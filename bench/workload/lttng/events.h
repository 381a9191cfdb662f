#pragma once

#include "provider.h"

#define EMIT(event, ...) lttng_ust_tracepoint(bench, event, __VA_ARGS__)
