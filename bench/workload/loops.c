#include "loops.h"

#include "events.h"

uint64_t emit_integers(uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) EMIT(integers, (uint32_t)i, (int64_t)i);
  return count;
}

uint64_t emit_strings(uint64_t count, __attribute__((unused)) const char* text) {
  for (uint64_t i = 0; i < count; ++i) EMIT(string, (uint32_t)i, (int64_t)i, text);
  return count;
}

uint64_t emit_spans(__attribute__((unused)) uint64_t count) {
#ifdef SPAN
  for (uint64_t i = 0; i < count; ++i) {
    SPAN();
  }
  return count;
#else
  return 0;
#endif
}

uint64_t set_variable(__attribute__((unused)) uint64_t count) {
#ifdef TRACER_SET
  for (uint64_t i = 0; i < count; ++i) TRACER_SET(level, i);
  return count;
#else
  return 0;
#endif
}
