/* Emits every type of field. It is both C and C++, and each provider is one test's subject. */
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include <tracer/tracepoint.h>

#ifdef __cplusplus
#define NOTHING nullptr
#else
#define NOTHING NULL
#endif

enum Color { RED, GREEN };

TRACER_ENUM(color, (red, RED), (green, GREEN), (EINTR, -4), (far, INT64_MAX));

TRACER_EVENT(scalar, none);
TRACER_EVENT(scalar, signed, (i8, a), (i16, b), (i32, c), (i64, d));
TRACER_EVENT(scalar, unsigned, (u8, a), (u16, b), (u32, c), (u64, d));
TRACER_EVENT(scalar, real, (f32, narrow), (f64, wide));
TRACER_EVENT(scalar, other, (boolean, flag), (hex, mask), (pointer, address), (hex, expected));
TRACER_EVENT(scalar, color, (enumeration(color), color));

static void emit_scalars(void) {
  static int target;
  uintptr_t address = 0;
  const int* const pointer = &target;
  memcpy(&address, &pointer, sizeof address);

  TRACER_EMIT(scalar, none);
  TRACER_EMIT(scalar, signed, INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN);
  TRACER_EMIT(scalar, signed, INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX);
  TRACER_EMIT(scalar, unsigned, 0, 0, 0, 0);
  TRACER_EMIT(scalar, unsigned, UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX);
  TRACER_EMIT(scalar, real, FLT_MAX, -DBL_MAX);
  TRACER_EMIT(scalar, real, FLT_MIN, DBL_MIN);
  TRACER_EMIT(scalar, real, -INFINITY, NAN);
  TRACER_EMIT(scalar, real, 1.5F, 3);
  TRACER_EMIT(scalar, other, false, 0, NOTHING, 0);
  TRACER_EMIT(scalar, other, 256, UINT64_MAX, pointer, address);
  TRACER_EMIT(scalar, color, GREEN);
  TRACER_EMIT(scalar, color, -4);
  TRACER_EMIT(scalar, color, INT64_MAX);
  TRACER_EMIT(scalar, color, 7);
}

TRACER_EVENT(text, between, (u8, before), (string, text), (u8, after));

static void emit_texts(void) {
  TRACER_EMIT(text, between, 1, "", 2);
  TRACER_EMIT(text, between, 1, NOTHING, 2);
  TRACER_EMIT(text, between, 1, "żółć 日本語 🙂", 2);
  TRACER_EMIT(text, between, 1, "\"quoted\", \\ and\n\t%s", 2);
  char growing[80] = "";
  for (size_t length = 1; length < sizeof growing; ++length) {
    growing[length - 1] = 'x';
    TRACER_EMIT(text, between, 1, growing, 2);
  }
}

TRACER_EVENT(several, mixed, (array(i16, 2), pair), (sequence(u32), list), (bytes, raw),
             (string, text), (i8, last));
TRACER_EVENT(several, elements, (array(f64, 2), reals), (sequence(boolean), flags),
             (array(hex, 1), masks), (sequence(i64), wide));

static void emit_several(void) {
  const int16_t pair[] = {INT16_MIN, INT16_MAX};
  const uint32_t list[] = {0, 7, UINT32_MAX};
  TRACER_EMIT(several, mixed, pair, list, 3, "\xff\0a", 3, "text", -1);
  TRACER_EMIT(several, mixed, pair, list, 0, "", 0, "", -2);
  TRACER_EMIT(several, mixed, NOTHING, NOTHING, 3, NOTHING, 3, NOTHING, -3);

  const double reals[] = {0.5, -2};
  const bool flags[] = {true, false};
  const uint64_t masks[] = {0xABC};
  const long long wide[] = {INT64_MIN};
  TRACER_EMIT(several, elements, reals, flags, 2, masks, wide, 1);
}

#define EIGHT_FIELDS(p)                                                                    \
  (u8, p##0), (i16, p##1), (u32, p##2), (i64, p##3), (u8, p##4), (f64, p##5), (u16, p##6), \
      (i8, p##7)
#define EIGHT_VALUES(n) n, (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#define FOUR_SEQUENCES(p) \
  (sequence(u8), p##0), (sequence(u8), p##1), (sequence(u8), p##2), (sequence(u8), p##3)
#define EIGHT_SEQUENCES(p) FOUR_SEQUENCES(p##0), FOUR_SEQUENCES(p##1)
#define FOUR_SLICES(p) p, 1, (p) + 1, 1, (p) + 2, 1, (p) + 3, 1
#define EIGHT_SLICES(p) FOUR_SLICES(p), FOUR_SLICES((p) + 4)

TRACER_EVENT(most, scalars, EIGHT_FIELDS(a), EIGHT_FIELDS(b), EIGHT_FIELDS(c), EIGHT_FIELDS(d));
TRACER_EVENT(most, sequences, EIGHT_SEQUENCES(a), EIGHT_SEQUENCES(b), EIGHT_SEQUENCES(c),
             EIGHT_SEQUENCES(d));

static void emit_most_fields(void) {
  const uint8_t all[] = {EIGHT_VALUES(0), EIGHT_VALUES(8), EIGHT_VALUES(16), EIGHT_VALUES(24)};
  TRACER_EMIT(most, scalars, EIGHT_VALUES(0), EIGHT_VALUES(8), EIGHT_VALUES(16), EIGHT_VALUES(24));
  TRACER_EMIT(most, sequences, EIGHT_SLICES(all), EIGHT_SLICES(all + 8), EIGHT_SLICES(all + 16),
              EIGHT_SLICES(all + 24));
}

TRACER_EVENT(names, errno, (u8, struct), (u8, event), (u8, integer), (u8, align), (u8, string),
             (u8, int), (u8, errno), (u8, _hidden), (u8, Bool), (sequence(u8), stream));

static void emit_awkward_names(void) {
  const uint8_t ten = 10;
  TRACER_EMIT(names, errno, 1, 2, 3, 4, 5, 6, 7, 8, 9, &ten, 1);
}

TRACER_EVENT(large, text, (string, text));
TRACER_EVENT(large, list, (sequence(u64), list));

static void emit_large(void) {
  static char text[300000];
  static uint64_t list[9000];
  for (uint64_t index = 0; index < 9000; ++index) list[index] = index;
  memset(text, 'x', sizeof text - 1);
  TRACER_EMIT(large, text, text);                     /* too large */
  TRACER_EMIT(large, list, list, UINT64_MAX / 8 + 2); /* its size in bytes wraps to 8 */
  TRACER_EMIT(large, list, list, 9000);
  text[200000] = '\0';
  TRACER_EMIT(large, text, text);
}

#define DEBUG 1
TRACER_EVENT_LEVEL(level, emergency, EMERGENCY);
TRACER_EVENT_LEVEL(level, alert, ALERT);
TRACER_EVENT_LEVEL(level, critical, CRITICAL);
TRACER_EVENT_LEVEL(level, error, ERROR);
TRACER_EVENT_LEVEL(level, warning, WARNING, (u8, number));
TRACER_EVENT_LEVEL(level, notice, NOTICE);
TRACER_EVENT_LEVEL(level, info, INFO);
TRACER_EVENT_LEVEL(level, debug, DEBUG);
TRACER_EVENT(level, default);

static void emit_levels(void) {
  TRACER_EMIT(level, emergency);
  TRACER_EMIT(level, alert);
  TRACER_EMIT(level, critical);
  TRACER_EMIT(level, error);
  TRACER_EMIT(level, warning, 1);
  TRACER_EMIT(level, notice);
  TRACER_EMIT(level, info);
  TRACER_EMIT(level, debug);
  TRACER_EMIT(level, default);
}

static bool printf_keeps_errno(void) {
  errno = EDOM;
  TRACER_PRINTF("plain");
  TRACER_PRINTF("%s %d %.1f%%", "naïve", -3, 2.5);
  TRACER_PRINTF("%s", "");
  TRACER_PRINTF("%70000d", 1);
  TRACER_PRINTF("%300000d", 1); /* too large */
  return errno == EDOM;
}

TRACER_EVENT(lazy, probe, (i32, number));
TRACER_SPAN_EVENT(lazy, span, (i32, number));
TRACER_EVENT(report, lazy, (i32, evaluations), (boolean, enabled));

static void count_evaluations(void) {
  int evaluations = 0;
  TRACER_EMIT(lazy, probe, ++evaluations);
  TRACER_SPAN(lazy, span, ++evaluations);
  TRACER_PRINTF("%d", ++evaluations);
  TRACER_EMIT(report, lazy, evaluations, TRACER_ENABLED(lazy, probe));
}

int main(void) {
  emit_scalars();
  emit_texts();
  emit_several();
  emit_most_fields();
  emit_awkward_names();
  emit_large();
  emit_levels();
  if (!printf_keeps_errno()) return 1;
  count_evaluations();
  return 0;
}
