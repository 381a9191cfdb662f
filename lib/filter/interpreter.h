#pragma once

// Runs a program where no code can be generated. It is also what the generators are tested
// against. Lean.

#include <array>
#include <bit>

#include "lib/filter/texts.h"

namespace tracer::filter {

template <typename Number>
constexpr bool holds(Number left, Condition condition, Number right) {
  switch (condition) {
    case Condition::equal:
      return left == right;
    case Condition::unequal:
      return left != right;
    case Condition::less:
      return left < right;
    case Condition::at_least:
      return left >= right;
    case Condition::greater:
      return left > right;
    default:
      return left <= right;
  }
}

// False if the operation has no result.
constexpr bool calculate(Operation operation, int64_t& left, int64_t right) {
  const auto one = static_cast<uint64_t>(left);
  const auto other = static_cast<uint64_t>(right);
  const auto real_one = std::bit_cast<double>(left);
  const auto real_other = std::bit_cast<double>(right);
  const auto give = [&left](auto result) {
    left = std::bit_cast<int64_t>(result);
    return true;
  };
  switch (operation) {
    case Operation::add:
      return give(one + other);
    case Operation::subtract:
      return give(one - other);
    case Operation::multiply:
      return give(one * other);
    case Operation::divide:
      return right != 0 && (right == -1 ? give(-one) : give(left / right));
    case Operation::remainder:
      return right != 0 && give(right == -1 ? 0 : left % right);
    case Operation::bit_and:
      return give(one & other);
    case Operation::bit_or:
      return give(one | other);
    case Operation::bit_xor:
      return give(one ^ other);
    case Operation::shift_left:
      return other < 64 && give(one << other);
    case Operation::shift_right:
      return other < 64 && give(one >> other);
    case Operation::to_real:
      return give(static_cast<double>(left));
    case Operation::real_add:
      return give(real_one + real_other);
    case Operation::real_subtract:
      return give(real_one - real_other);
    case Operation::real_multiply:
      return give(real_one * real_other);
    case Operation::real_divide:
      return real_other != 0 && give(real_one / real_other);
    default:
      return give(right);
  }
}

// `Event` gives the inputs by their numbers:
//   int64_t scalar(input);  bool element(input, uint64_t index, int64_t& value);  Text text(input);
template <typename Event>
bool interpret(const Instruction* code, const char* patterns, const Event& event) {
  std::array<int64_t, register_count> registers{};
  for (const Instruction* next = code;;) {
    const Instruction& step = *next++;
    int64_t& left = registers[step.a];
    const int64_t right = step.b == no_register ? step.immediate : registers[step.b];
    const bool wants_equal = step.condition == Condition::equal;
    bool jumps = false;
    switch (step.operation) {
      case Operation::accept:
        return true;
      case Operation::reject:
        return false;
      case Operation::jump:
        jumps = true;
        break;
      case Operation::load:
        left = event.scalar(step.input);
        break;
      case Operation::load_element:
        jumps = !event.element(step.input, step.immediate, left);
        break;
      case Operation::jump_if:
        jumps = holds(left, step.condition, right);
        break;
      case Operation::jump_if_matches:
        jumps = wants_equal == matches({patterns + pattern_offset(right), pattern_size(right)},
                                       event.text(step.input));
        break;
      case Operation::jump_if_same_text:
        jumps = wants_equal ==
                is_same_text(event.text(step.input), event.text(static_cast<uint16_t>(right)));
        break;
      case Operation::jump_if_real:
      case Operation::jump_unless_real:
        jumps = (step.operation == Operation::jump_if_real) ==
                holds(std::bit_cast<double>(left), step.condition, std::bit_cast<double>(right));
        break;
      default:
        jumps = !calculate(step.operation, left, right);
    }
    if (jumps) next = code + step.target;
  }
}

}  // namespace tracer::filter
