/* SPDX-License-Identifier: MIT */
/*
 * How a binary describes its events to libtracer, and the calls that the macros of
 * <tracer/tracepoint.h> expand to. Programs use the macros, never this file. Every layout and
 * number here is compiled into them, so it only ever grows.
 */
#ifndef TRACER_ABI_EVENT_H
#define TRACER_ABI_EVENT_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TRACER_EVENT_VERSION 1
#define TRACER_MAX_FIELDS 32

/* The numbers are syslog's, and LTTng's: a smaller one is more severe. */
#define TRACER_LEVEL_EMERGENCY 0
#define TRACER_LEVEL_ALERT 1
#define TRACER_LEVEL_CRITICAL 2
#define TRACER_LEVEL_ERROR 3
#define TRACER_LEVEL_WARNING 4
#define TRACER_LEVEL_NOTICE 5
#define TRACER_LEVEL_INFO 6
#define TRACER_LEVEL_DEBUG 14

enum tracer_type {
  TRACER_TYPE_I8 = 0,
  TRACER_TYPE_I16 = 1,
  TRACER_TYPE_I32 = 2,
  TRACER_TYPE_I64 = 3,
  TRACER_TYPE_U8 = 4,
  TRACER_TYPE_U16 = 5,
  TRACER_TYPE_U32 = 6,
  TRACER_TYPE_U64 = 7,
  TRACER_TYPE_F32 = 8,
  TRACER_TYPE_F64 = 9,
  TRACER_TYPE_BOOLEAN = 10, /* one byte, 0 or 1 */
  TRACER_TYPE_HEX = 11,     /* 64 bits, shown in base 16 */
  TRACER_TYPE_POINTER = 12, /* 64 bits on every architecture */
  TRACER_TYPE_BYTE = 13,    /* 8 bits, shown in base 16 */
  TRACER_TYPE_CHAR = 14     /* a byte of UTF-8 text */
};

enum tracer_shape {
  TRACER_SHAPE_SCALAR = 0,
  TRACER_SHAPE_STRING = 1,  /* of TRACER_TYPE_CHAR */
  TRACER_SHAPE_ARRAY = 2,   /* `length` elements */
  TRACER_SHAPE_SEQUENCE = 3 /* as many elements as each event says */
};

struct tracer_label {
  const char* name; /* null ends the list */
  int64_t value;
};

struct tracer_field {
  const char* name;
  const struct tracer_label* labels; /* makes an integer scalar an enumeration */
  uint32_t length;
  uint16_t type;  /* enum tracer_type */
  uint16_t shape; /* enum tracer_shape */
};

/*
 * A span's events have a first field, (u64, span_id), that `fields` does not list. If filters keep
 * a beginning out of every session, tracer_emit sets that argument to 0.
 */
enum tracer_role {
  TRACER_ROLE_EVENT = 0,
  TRACER_ROLE_SPAN_BEGIN = 1,
  TRACER_ROLE_SPAN_END = 2,
  TRACER_ROLE_VARIABLE = 3 /* no event: named "$var.NAME", and its one argument is the value */
};

struct tracer_event {
  const void* enabled; /* null, or a handle for tracer_emit; only libtracer writes it */
  uint16_t size;       /* of this structure */
  uint8_t version;
  uint8_t level;
  uint16_t role; /* enum tracer_role */
  uint16_t field_count;
  const char* name; /* "provider:event"; a span's two events end in "_begin" and "_end" */
  const struct tracer_field* fields;
};

/*
 * An event's arguments are passed in one block, in field order and without padding: a scalar by
 * value, anything else as a slice. An event of scalars is thus already in its recorded form.
 * The library may read, and ignore, TRACER_ARGUMENT_SLACK bytes past the last argument.
 */
#define TRACER_ARGUMENT_SLACK 16
#define TRACER_UNTIL_NUL UINT64_MAX

struct tracer_slice {
  uint64_t address; /* 0 gives "(null)", an array of zeros or an empty sequence */
  uint64_t count;   /* elements; a string also ends at its first NUL */
};

#ifndef __KERNEL__

#if defined(__has_attribute) && !defined(__clang__)
#define TRACER_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define TRACER_API __attribute__((visibility("default"), nothrow))
#endif

/*
 * Each executable and shared object registers its own range of events, in which null entries are
 * skipped. Calls for the same range nest: only the first and the last do any work.
 */
TRACER_API void tracer_register_events(struct tracer_event* const* begin,
                                       struct tracer_event* const* end);
TRACER_API void tracer_unregister_events(struct tracer_event* const* begin);

/* `handle` is a value, not null, that was loaded from tracer_event.enabled. */
TRACER_API void tracer_emit(const void* handle, const void* arguments);

/* The same, for an event whose only field is a string. */
TRACER_API void tracer_emit_printf(const void* handle, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

/* Never 0. */
TRACER_API uint64_t tracer_new_span_id(void);

#endif

#ifdef __cplusplus
}
#endif

#endif
