// LTTng reads this file several times, with different meanings for its macros.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(BENCH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_PROVIDER_H

#include <lttng/tracepoint.h>
#include <stdint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, integers,
    LTTNG_UST_TP_ARGS(uint32_t, small, int64_t, large),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, small, small)
                        lttng_ust_field_integer(int64_t, large, large)))

LTTNG_UST_TRACEPOINT_EVENT(bench, string,
    LTTNG_UST_TP_ARGS(uint32_t, small, int64_t, large, const char*, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, small, small)
                        lttng_ust_field_integer(int64_t, large, large)
                        lttng_ust_field_string(text, text)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
