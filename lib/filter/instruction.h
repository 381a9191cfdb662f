#pragma once

// The one form to which every filter is lowered. Lean. Applications are sent it as it lies in
// memory, so numbers and layouts stay.
//
// A program works on 64-bit registers, jumps only forwards, and ends in `accept` or `reject`. No
// register is read before it is written. Integers are signed, and arithmetic wraps. Where an
// operation has no result, it jumps to `target`, which makes its rule's filter false.

#include <cstdint>

namespace tracer::filter {

constexpr uint8_t register_count = 12;
constexpr uint8_t no_register = 0xff;

// `a` is a register. The operand is register `b`, or `immediate` if `b` is no_register.
enum class Operation : uint8_t {
  accept,
  reject,
  jump,

  move,          // a = operand
  load,          // a = scalar `input`: an integer, widened, or the bits of a double
  load_element,  // a = element `immediate` of `input`; jumps if it has no such element

  add,  // a = a + operand, and so on
  subtract,
  multiply,
  divide,     // rounds towards 0; jumps on a divisor of 0; INT64_MIN / -1 is INT64_MIN
  remainder,  // has a's sign; jumps on a divisor of 0
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // jumps unless the operand is 0 to 63
  shift_right,  // the same, and unsigned

  jump_if,  // a `condition` operand

  // A text ends at its first NUL or at its length. These jump if the comparison gives what
  // `condition`, which is `equal` or `unequal`, says.
  jump_if_matches,    // `input` against the pattern that `immediate` names
  jump_if_same_text,  // `input` against the input whose number is `immediate`

  // Registers and immediates hold the bits of doubles. Kernel programs have none of these.
  to_real,  // a = (double) a
  real_add,
  real_subtract,
  real_multiply,
  real_divide,       // jumps on a divisor of 0
  jump_if_real,      // as in C, only `unequal` holds for a NaN
  jump_unless_real,  // so this is not jump_if_real with another condition
};

enum class Condition : uint8_t { equal, unequal, less, at_least, greater, at_most };

// For integers and texts.
constexpr Condition opposite(Condition condition) {
  return static_cast<Condition>(static_cast<uint8_t>(condition) ^ 1U);
}

struct Instruction {
  Operation operation = Operation::reject;
  Condition condition = Condition::equal;
  uint8_t a = 0;
  uint8_t b = no_register;
  uint16_t input = 0;
  uint16_t target = 0;  // an instruction's number
  int64_t immediate = 0;
};

// A pattern lies in the program's `patterns`. In it a NUL, which no text holds, stands for any run
// of bytes; two are never neighbours.
constexpr char wildcard = '\0';
constexpr int64_t name_pattern(uint32_t offset, uint32_t size) {
  return static_cast<int64_t>(uint64_t{offset} << 32U | size);
}
constexpr uint32_t pattern_offset(int64_t immediate) {
  return static_cast<uint64_t>(immediate) >> 32U;
}
constexpr uint32_t pattern_size(int64_t immediate) { return static_cast<uint32_t>(immediate); }

enum class Origin : uint8_t {
  field,     // `index` counts the event's fields
  context,   // `index` counts the scope's contexts
  variable,  // `index` counts the 64-bit words of the session's variables
  duration,  // of a system call, in nanoseconds
  cpu,
};

// A value that a program reads. Each back end knows where to find it.
struct Input {
  Origin origin = Origin::field;
  uint8_t type = 0;   // enum tracer_type; of TRACER_TYPE_CHAR in any shape, it is a text
  uint8_t shape = 0;  // enum tracer_shape
  uint8_t reserved = 0;
  uint32_t length = 0;  // of an array
  uint32_t index = 0;
};

}  // namespace tracer::filter
