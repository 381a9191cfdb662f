/* SPDX-License-Identifier: MIT */
/*
 * A declaration gives each translation unit its own descriptor, which libtracer merges with equal
 * ones, and a typed function that packs the arguments. `id` is provider_0_name.
 */
#ifndef TRACER_DETAIL_DECLARE_H
#define TRACER_DETAIL_DECLARE_H

#include <tracer/detail/fields.h>
#include <tracer/detail/module.h>

#define TRACER_DETAIL_EVENT(e, provider, name, ...)                                        \
  TRACER_DETAIL_DECLARE_EVENT(provider##_0_##name, #provider ":" #name, TRACER_LEVEL_INFO, \
                              TRACER_DETAIL_PARSE(, e##__VA_ARGS__))
#define TRACER_DETAIL_EVENT_LEVEL(e, provider, name, level, ...)                              \
  TRACER_DETAIL_DECLARE_EVENT(provider##_0_##name, #provider ":" #name, TRACER_LEVEL_##level, \
                              TRACER_DETAIL_PARSE(, e##__VA_ARGS__))
#define TRACER_DETAIL_SPAN_EVENT(e, provider, name, ...)                        \
  TRACER_DETAIL_DECLARE_SPAN(provider##_0_##name, #provider ":" #name "_begin", \
                             TRACER_DETAIL_PARSE(, e##__VA_ARGS__))

/* The functions' last parameter takes the mark that ends a list of arguments. */
/* clang-format off */
#define TRACER_DETAIL_DECLARE_EVENT(id, name, level, ...)                                    \
  static TRACER_DETAIL_INLINE void tracer_detail_emit_##id(                                  \
      const void* tracer_handle, TRACER_DETAIL_FIELDS(TRACER_DETAIL_PARAMETER, __VA_ARGS__)  \
      int tracer_end_mark __attribute__((unused))) {                                         \
    TRACER_DETAIL_PACK(, __VA_ARGS__)                                                        \
    tracer_emit(tracer_handle, &tracer_block);                                               \
  }                                                                                          \
  TRACER_DETAIL_DECLARE(id, name, level, TRACER_ROLE_EVENT, __VA_ARGS__)

#define TRACER_DETAIL_DECLARE_SPAN(id, name, ...)                                            \
  static TRACER_DETAIL_INLINE uint64_t tracer_detail_begin_##id(                             \
      const void* tracer_handle, TRACER_DETAIL_FIELDS(TRACER_DETAIL_PARAMETER, __VA_ARGS__)  \
      int tracer_end_mark __attribute__((unused))) {                                         \
    TRACER_DETAIL_PACK(uint64_t tracer_field_span_id;, __VA_ARGS__)                          \
    tracer_block.tracer_field_span_id = tracer_new_span_id();                                \
    tracer_emit(tracer_handle, &tracer_block);                                               \
    return tracer_block.tracer_field_span_id;                                                \
  }                                                                                          \
  TRACER_DETAIL_JOIN(TRACER_DETAIL_MARK_SPAN_, TRACER_DETAIL_ANY(__VA_ARGS__))(id)           \
  TRACER_DETAIL_DECLARE(id, name, TRACER_LEVEL_INFO, TRACER_ROLE_SPAN_BEGIN, __VA_ARGS__)
#define TRACER_DETAIL_MARK_SPAN_0(id)
#define TRACER_DETAIL_MARK_SPAN_1(id) TRACER_DETAIL_SPAN_HAS_FIELDS(tracer_detail_span_##id)

/* The empty asm tells the compiler that the slack has a value, without storing one. */
#define TRACER_DETAIL_PACK(first_member, ...)                                                \
  struct __attribute__((packed)) {                                                           \
    first_member                                                                             \
    TRACER_DETAIL_FIELDS(TRACER_DETAIL_MEMBER, __VA_ARGS__)                                  \
    uint64_t slack[TRACER_ARGUMENT_SLACK / sizeof(uint64_t)];                                \
  } tracer_block;                                                                            \
  __asm__("" : "=m"(tracer_block.slack));                                                    \
  TRACER_DETAIL_FIELDS(TRACER_DETAIL_STORE, __VA_ARGS__)

/* An array must not be empty, hence the last field, which is not counted. */
#define TRACER_DETAIL_DECLARE(id, name, level, role, ...)                                    \
  TRACER_DETAIL_ASSERT(TRACER_DETAIL_COUNT(, __VA_ARGS__) <= TRACER_MAX_FIELDS,              \
                       name " has more than 32 fields");                                     \
  TRACER_DETAIL_FIELDS(TRACER_DETAIL_VALIDATE, __VA_ARGS__)                                  \
  TRACER_DETAIL_SIGNATURE(id, TRACER_DETAIL_FIELDS(TRACER_DETAIL_KINDS, __VA_ARGS__) ~)      \
  static const struct tracer_field tracer_detail_fields_##id[] = {                           \
      TRACER_DETAIL_FIELDS(TRACER_DETAIL_DESCRIBE, __VA_ARGS__)                              \
      {TRACER_DETAIL_NULL, TRACER_DETAIL_NULL, 0, 0, 0}};                                    \
  TRACER_DETAIL_DESCRIPTOR(tracer_detail_event_##id, name, level, role,                      \
                           TRACER_DETAIL_COUNT(, __VA_ARGS__), tracer_detail_fields_##id)

#define TRACER_DETAIL_ENUM(e, name, ...)                                                     \
  static const struct tracer_label tracer_detail_labels_##name[] __attribute__((unused)) = { \
      TRACER_DETAIL_EACH(, TRACER_DETAIL_LABEL, ~, e##__VA_ARGS__) {TRACER_DETAIL_NULL, 0}}
#define TRACER_DETAIL_LABEL(e, c, number, label) TRACER_DETAIL_LABEL_ e##label
#define TRACER_DETAIL_LABEL_(name, value) {#name, TRACER_DETAIL_CAST(int64_t, value)},
/* clang-format on */

#endif
