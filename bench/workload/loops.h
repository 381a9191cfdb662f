#pragma once

// The loops that are timed. They are apart from the rest, since some peers' are C++.

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Each returns `count`, or 0 if the tracer has no such thing.
uint64_t emit_integers(uint64_t count);
uint64_t emit_strings(uint64_t count, const char* text);
uint64_t emit_spans(uint64_t count);
uint64_t set_variable(uint64_t count);

#ifdef __cplusplus
}
#endif
