/* SPDX-License-Identifier: MIT */
/*
 * What C and C++ do differently: checking arguments, and describing an event inside a function.
 * Both language_c.h and language_cxx.h define:
 *
 *   TRACER_DETAIL_NUMBER(type) ... _TEXT    the parameter type for each kind of field
 *   TRACER_DETAIL_VALUE(parameter)          what is stored for a scalar
 *   TRACER_DETAIL_SIGNATURE(id, kinds)      declares what TRACER_DETAIL_CHECK(id, arguments) allows
 *   TRACER_DETAIL_SPAN_HAS_FIELDS(tag)      makes TRACER_DETAIL_CHECK_NO_FIELDS(tag) fail
 *   TRACER_DETAIL_UNDECLARED(...)           describes an event and declares a pointer to it
 */
#ifndef TRACER_DETAIL_LANGUAGE_H
#define TRACER_DETAIL_LANGUAGE_H

/* Always inlined, so that the `ip` context is an address in the instrumented function. */
#define TRACER_DETAIL_INLINE __attribute__((always_inline, unused)) inline

#ifdef __cplusplus
#include <tracer/detail/language_cxx.h>
#else
#include <tracer/detail/language_c.h>
#endif

#endif
