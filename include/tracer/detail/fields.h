/* SPDX-License-Identifier: MIT */
/* The field types, and the code that each field of a declaration turns into. */
#ifndef TRACER_DETAIL_FIELDS_H
#define TRACER_DETAIL_FIELDS_H

#include <tracer/abi/event.h>
#include <tracer/detail/language.h>
#include <tracer/detail/list.h>

/* A number is: its C type, the type that is recorded, the type that its arrays must have. */
#define TRACER_DETAIL_NUMBER_i8 int8_t, TRACER_TYPE_I8, TRACER_TYPE_I8
#define TRACER_DETAIL_NUMBER_i16 int16_t, TRACER_TYPE_I16, TRACER_TYPE_I16
#define TRACER_DETAIL_NUMBER_i32 int32_t, TRACER_TYPE_I32, TRACER_TYPE_I32
#define TRACER_DETAIL_NUMBER_i64 int64_t, TRACER_TYPE_I64, TRACER_TYPE_I64
#define TRACER_DETAIL_NUMBER_u8 uint8_t, TRACER_TYPE_U8, TRACER_TYPE_U8
#define TRACER_DETAIL_NUMBER_u16 uint16_t, TRACER_TYPE_U16, TRACER_TYPE_U16
#define TRACER_DETAIL_NUMBER_u32 uint32_t, TRACER_TYPE_U32, TRACER_TYPE_U32
#define TRACER_DETAIL_NUMBER_u64 uint64_t, TRACER_TYPE_U64, TRACER_TYPE_U64
#define TRACER_DETAIL_NUMBER_f32 float, TRACER_TYPE_F32, TRACER_TYPE_F32
#define TRACER_DETAIL_NUMBER_f64 double, TRACER_TYPE_F64, TRACER_TYPE_F64
#define TRACER_DETAIL_NUMBER_boolean TRACER_DETAIL_BOOL, TRACER_TYPE_BOOLEAN, TRACER_TYPE_BOOLEAN
#define TRACER_DETAIL_NUMBER_hex uint64_t, TRACER_TYPE_HEX, TRACER_TYPE_U64

/*
 * A field type is (form, parameter type, stored type, kinds of argument in C, description), where
 * the form selects the macros at the end of this file and the description ends a tracer_field.
 */
#define TRACER_DETAIL_TYPE_i8 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_i8)
#define TRACER_DETAIL_TYPE_i16 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_i16)
#define TRACER_DETAIL_TYPE_i32 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_i32)
#define TRACER_DETAIL_TYPE_i64 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_i64)
#define TRACER_DETAIL_TYPE_u8 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_u8)
#define TRACER_DETAIL_TYPE_u16 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_u16)
#define TRACER_DETAIL_TYPE_u32 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_u32)
#define TRACER_DETAIL_TYPE_u64 TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_u64)
#define TRACER_DETAIL_TYPE_f32 TRACER_DETAIL_REAL(TRACER_DETAIL_NUMBER_f32)
#define TRACER_DETAIL_TYPE_f64 TRACER_DETAIL_REAL(TRACER_DETAIL_NUMBER_f64)
#define TRACER_DETAIL_TYPE_boolean TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_boolean)
#define TRACER_DETAIL_TYPE_hex TRACER_DETAIL_WHOLE(TRACER_DETAIL_NUMBER_hex)
#define TRACER_DETAIL_TYPE_enumeration(name)                                           \
  TRACER_DETAIL_SCALAR(TRACER_DETAIL_IS_INTEGER, tracer_detail_labels_##name, int64_t, \
                       TRACER_TYPE_I64, ~)
#define TRACER_DETAIL_TYPE_pointer                                                      \
  (TRACER_DETAIL_AS_ADDRESS, TRACER_DETAIL_POINTER, uint64_t, TRACER_DETAIL_IS_POINTER, \
   (TRACER_DETAIL_NULL, 0, TRACER_TYPE_POINTER, TRACER_SHAPE_SCALAR))
#define TRACER_DETAIL_TYPE_string                                    \
  (TRACER_DETAIL_AS_STRING, TRACER_DETAIL_TEXT, struct tracer_slice, \
   TRACER_DETAIL_POINTS_TO(TRACER_TYPE_CHAR),                        \
   (TRACER_DETAIL_NULL, 0, TRACER_TYPE_CHAR, TRACER_SHAPE_STRING))
#define TRACER_DETAIL_TYPE_bytes                                                                  \
  (TRACER_DETAIL_AS_SEQUENCE, TRACER_DETAIL_BYTES, struct tracer_slice, TRACER_DETAIL_IS_POINTER, \
   (TRACER_DETAIL_NULL, 0, TRACER_TYPE_BYTE, TRACER_SHAPE_SEQUENCE))
#define TRACER_DETAIL_TYPE_array(element, length)                           \
  TRACER_DETAIL_SEVERAL(TRACER_DETAIL_AS_ARRAY, TRACER_SHAPE_ARRAY, length, \
                        TRACER_DETAIL_NUMBER_##element)
#define TRACER_DETAIL_TYPE_sequence(element)                                 \
  TRACER_DETAIL_SEVERAL(TRACER_DETAIL_AS_SEQUENCE, TRACER_SHAPE_SEQUENCE, 0, \
                        TRACER_DETAIL_NUMBER_##element)

#define TRACER_DETAIL_WHOLE(number) \
  TRACER_DETAIL_SCALAR(TRACER_DETAIL_IS_INTEGER, TRACER_DETAIL_NULL, number)
#define TRACER_DETAIL_REAL(number) \
  TRACER_DETAIL_SCALAR(TRACER_DETAIL_IS_INTEGER | TRACER_DETAIL_IS_REAL, TRACER_DETAIL_NULL, number)
#define TRACER_DETAIL_SCALAR(kinds, labels, type, code, target)     \
  (TRACER_DETAIL_AS_VALUE, TRACER_DETAIL_NUMBER(type), type, kinds, \
   (labels, 0, code, TRACER_SHAPE_SCALAR))
#define TRACER_DETAIL_SEVERAL(form, shape, length, number) \
  TRACER_DETAIL_SEVERAL_(form, shape, length, number)
#define TRACER_DETAIL_SEVERAL_(form, shape, length, type, code, target)                      \
  (form, TRACER_DETAIL_ELEMENTS(type), struct tracer_slice, TRACER_DETAIL_POINTS_TO(target), \
   (TRACER_DETAIL_NULL, length, code, shape))

/*
 * Turns a list of (type, name) into one of (variable, "name", form, ...). The first pass quotes the
 * fields that are written out before anything can expand their names. The second also takes those
 * that came out of a macro.
 */
#define TRACER_DETAIL_PARSE(e, ...) \
  TRACER_DETAIL_PARSE_(TRACER_DETAIL_EACH(, TRACER_DETAIL_QUOTE, ~, e##__VA_ARGS__) ~)
#define TRACER_DETAIL_PARSE_(...) TRACER_DETAIL_EACH(, TRACER_DETAIL_RESOLVE, ~, __VA_ARGS__) ~
#define TRACER_DETAIL_QUOTE(e, c, number, field) TRACER_DETAIL_QUOTE_ e##field,
#define TRACER_DETAIL_QUOTE_(type, name) \
  (, quoted, TRACER_DETAIL_TYPE_##type, tracer_field_##name, #name)
#define TRACER_DETAIL_RESOLVE(e, c, number, field) TRACER_DETAIL_RESOLVE_ field,
#define TRACER_DETAIL_RESOLVE_(type, ...)                                                    \
  TRACER_DETAIL_RESOLVED(__VA_ARGS__, TRACER_DETAIL_TYPE_##type, tracer_field_##__VA_ARGS__, \
                         #__VA_ARGS__, ~)
#define TRACER_DETAIL_RESOLVED(first, type, variable, name, ...) \
  (variable, name, TRACER_DETAIL_UNPACK type)

/* Expands to macro(variable, "name", form, ...) for each parsed field. */
#define TRACER_DETAIL_FIELDS(macro, ...) \
  TRACER_DETAIL_EACH(, TRACER_DETAIL_FIELD, macro, __VA_ARGS__)
#define TRACER_DETAIL_FIELD(e, macro, number, field) macro field

#define TRACER_DETAIL_DESCRIBE(variable, name, form, parameter, stored, kinds, description) \
  {name, TRACER_DETAIL_UNPACK description},
#define TRACER_DETAIL_VALIDATE(variable, name, form, parameter, stored, kinds, description) \
  TRACER_DETAIL_ASSERT(TRACER_DETAIL_HAS_LENGTH description, name " is an empty array");
#define TRACER_DETAIL_HAS_LENGTH(labels, length, code, shape) \
  (shape != TRACER_SHAPE_ARRAY || (length) > 0)
#define TRACER_DETAIL_MEMBER(variable, name, form, parameter, stored, kinds, description) \
  stored variable;
#define TRACER_DETAIL_PARAMETER(variable, name, form, parameter, stored, kinds, description) \
  parameter variable, form##_COUNT(TRACER_DETAIL_NUMBER(uint64_t) count_of_##variable)
#define TRACER_DETAIL_KINDS(variable, name, form, parameter, stored, kinds, description) \
  kinds, form##_COUNT(TRACER_DETAIL_IS_INTEGER)
#define TRACER_DETAIL_STORE(variable, name, form, parameter, stored, kinds, description) \
  form##_STORE(tracer_block.variable, variable, TRACER_DETAIL_LENGTH description);
#define TRACER_DETAIL_LENGTH(labels, length, code, shape) length

/* Only a sequence has a second argument. */
#define TRACER_DETAIL_AS_VALUE_COUNT(second)
#define TRACER_DETAIL_AS_ADDRESS_COUNT(second)
#define TRACER_DETAIL_AS_STRING_COUNT(second)
#define TRACER_DETAIL_AS_ARRAY_COUNT(second)
#define TRACER_DETAIL_AS_SEQUENCE_COUNT(second) second,

#define TRACER_DETAIL_AS_VALUE_STORE(to, from, length) to = TRACER_DETAIL_VALUE(from)
#define TRACER_DETAIL_AS_ADDRESS_STORE(to, from, length) to = TRACER_DETAIL_ADDRESS(from)
#define TRACER_DETAIL_AS_STRING_STORE(to, from, length) \
  TRACER_DETAIL_SLICE(to, from, TRACER_DETAIL_TEXT_SIZE(from))
#define TRACER_DETAIL_AS_ARRAY_STORE(to, from, length) TRACER_DETAIL_SLICE(to, from, length)
#define TRACER_DETAIL_AS_SEQUENCE_STORE(to, from, length) \
  TRACER_DETAIL_SLICE(to, from, TRACER_DETAIL_VALUE(count_of_##from))
#define TRACER_DETAIL_SLICE(to, from, elements) \
  to.address = TRACER_DETAIL_ADDRESS(from);     \
  to.count = elements

#endif
