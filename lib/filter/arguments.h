#pragma once

// An application's event as its filter sees it, before anything is copied. Lean.

#include <tracer/abi/event.h>

#include <algorithm>
#include <bit>

#include "lib/base/memory.h"
#include "lib/filter/texts.h"
#include "lib/schema/field_types.h"

namespace tracer::filter {

// `arguments` is the block of <tracer/abi/event.h>. `contexts` has every one of
// lib/schema/contexts.h, in that order, and then the CPU's number in 64 bits.
using NativeFilter = bool (*)(const char* arguments, const char* contexts,
                              const int64_t* variables);

// As a register holds it.
inline int64_t widen(const char* value, uint8_t type) {
  switch (type) {
    case TRACER_TYPE_I8:
      return load_unaligned<int8_t>(value);
    case TRACER_TYPE_I16:
      return load_unaligned<int16_t>(value);
    case TRACER_TYPE_I32:
      return load_unaligned<int32_t>(value);
    case TRACER_TYPE_U16:
      return load_unaligned<uint16_t>(value);
    case TRACER_TYPE_U32:
      return load_unaligned<uint32_t>(value);
    case TRACER_TYPE_F32:
      return std::bit_cast<int64_t>(double{load_unaligned<float>(value)});
    default:
      return field_types[type].size == 1 ? load_unaligned<uint8_t>(value)
                                         : load_unaligned<int64_t>(value);
  }
}

// For interpret(). The inputs are those of place_in_application().
struct ApplicationEvent {
  const Input* inputs;
  const char* arguments;
  const char* contexts;
  const int64_t* variables;

  [[nodiscard]] int64_t scalar(uint16_t number) const {
    const Input& input = inputs[number];
    if (input.origin == Origin::variable) return load_relaxed(variables[input.index]);
    return widen((input.origin == Origin::field ? arguments : contexts) + input.index, input.type);
  }

  bool element(uint16_t number, uint64_t index, int64_t& value) const {
    const Input& input = inputs[number];
    const auto slice = load_unaligned<tracer_slice>(arguments + input.index);
    const bool is_array = input.shape == TRACER_SHAPE_ARRAY;
    if (index >= (is_array ? input.length : slice.count)) return false;
    const auto* place =
        reinterpret_cast<const char*>(slice.address + index * field_types[input.type].size);
    value = slice.address == 0 ? 0 : widen(place, input.type);
    return is_array || slice.address != 0;
  }

  [[nodiscard]] Text text(uint16_t number) const {
    const Input& input = inputs[number];
    if (input.origin != Origin::field) return {contexts + input.index, input.length};
    const auto slice = load_unaligned<tracer_slice>(arguments + input.index);
    if (slice.address == 0)
      return {input.shape == TRACER_SHAPE_STRING ? "(null)" : "", TRACER_UNTIL_NUL};
    return {reinterpret_cast<const char*>(slice.address),
            input.shape == TRACER_SHAPE_ARRAY ? input.length : slice.count};
  }
};

}  // namespace tracer::filter
