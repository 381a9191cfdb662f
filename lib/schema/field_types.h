#pragma once

#include <tracer/abi/event.h>

#include <array>
#include <cstdint>

namespace tracer {

struct FieldType {
  const char* name;
  uint8_t size;
};

// By enum tracer_type. Lean: libtracer uses it too.
constexpr std::array<FieldType, TRACER_TYPE_CHAR + 1> field_types{{
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"u8", 1},
    {"u16", 2},
    {"u32", 4},
    {"u64", 8},
    {"f32", 4},
    {"f64", 8},
    {"boolean", 1},
    {"hex", 8},
    {"pointer", 8},
    {"byte", 1},
    {"char", 1},
}};

}  // namespace tracer
