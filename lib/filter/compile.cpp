// Checks a filter's types against one event and lowers it, in one walk.

#include <tracer/abi/record.h>

#include <bit>

#include "lib/base/text.h"
#include "lib/filter/names.h"
#include "lib/filter/program_builder.h"
#include "lib/filter/texts.h"

namespace tracer::filter {
namespace {

using Kind = Syntax::Kind;
using Place = ProgramBuilder::Label;

// A number that is in a register, or else is constant.
struct Value {
  bool is_real = false;
  uint8_t holder = no_register;
  int64_t constant = 0;
};

bool may_fault(Operation operation) {
  return operation == Operation::divide || operation == Operation::remainder ||
         operation == Operation::shift_left || operation == Operation::shift_right ||
         operation == Operation::real_divide;
}

// Registers are used like a stack: a node that is given `free` leaves the lower ones alone.
class Lowering {
 public:
  Lowering(ProgramBuilder& out, const Filter& filter, const Scope& scope, Place when_false)
      : out_(out), filter_(filter), scope_(scope), when_false_(when_false) {}

  // Jumps to `target` if the node's truth is `jump_when`, and otherwise goes on.
  void branch(const Syntax& node, bool jump_when, Place target, uint8_t free) {
    if (node.kind == Kind::logical_not) return branch(node.operands[0], !jump_when, target, free);
    if (node.kind == Kind::comparison || node.kind == Kind::membership) {
      return compare(node, jump_when, target, free);
    }
    if (node.kind != Kind::all && node.kind != Kind::any) {
      return compare_numbers(in_register(value(node, free), free), Condition::unequal, {},
                             jump_when, target);
    }
    short_circuit(
        node.operands, node.kind == Kind::any, jump_when, target,
        [&](const Syntax& operand, bool when, Place to) { branch(operand, when, to, free); });
  }

 private:
  [[noreturn]] void refuse(size_t position, const std::string& problem) const {
    throw FilterError(filter_.text(), position, problem);
  }

  // The first operand whose truth is `decisive` settles the whole.
  template <typename Test>
  void short_circuit(std::span<const Syntax> operands, bool decisive, bool jump_when, Place target,
                     Test test) {
    const Place after = out_.new_label();
    for (const Syntax& operand : operands.first(operands.size() - 1)) {
      test(operand, decisive, decisive == jump_when ? target : after);
    }
    test(operands.back(), jump_when, target);
    out_.place(after);
  }

  [[nodiscard]] std::optional<Meaning> meaning_of(const Syntax& node) const {
    return node.kind == Kind::name ? look_up(filter_, node, scope_) : std::nullopt;
  }

  // Beside an enumeration, a text or a name that is no field is a label.
  [[nodiscard]] std::optional<Value> as_label(const Syntax& node, const Syntax& other) const {
    const auto enumeration = meaning_of(other);
    const bool is_free_name =
        node.kind == Kind::name && !node.text.starts_with('$') && !node.index && !meaning_of(node);
    if (!enumeration || enumeration->labels.empty() || (node.kind != Kind::text && !is_free_name)) {
      return std::nullopt;
    }
    return Value{false, no_register, value_of_label(filter_, node, enumeration->labels)};
  }

  [[nodiscard]] bool is_text(const Syntax& node) const {
    const auto meaning = meaning_of(node);
    return node.kind == Kind::text || (meaning && meaning->is_text());
  }

  void compare(const Syntax& node, bool jump_when, Place target, uint8_t free) {
    const Syntax& left = node.operands[0];
    const auto others = std::span(node.operands).subspan(1);
    const std::optional<Value> label =
        others.size() == 1 ? as_label(left, others[0]) : std::nullopt;
    if (!label && is_text(left)) {
      return short_circuit(others, true, jump_when, target,
                           [&](const Syntax& right, bool when, Place to) {
                             compare_texts(node, left, right, when, to);
                           });
    }
    const Value subject = in_register(label ? *label : value(left, free), free);
    short_circuit(others, true, jump_when, target, [&](const Syntax& right, bool when, Place to) {
      const std::optional<Value> its_label = as_label(right, left);
      const Value other = its_label ? *its_label : value(right, free + 1);
      Value copy = subject;
      // Later members of a list need the subject as it is.
      if (other.is_real && !subject.is_real && others.size() > 1) {
        require_register(free + 2, right);
        copy.holder = free + 2;
        out_.emit({Operation::move, {}, copy.holder, subject.holder});
      }
      compare_numbers(copy, node.condition, other, when, to);
    });
  }

  void compare_numbers(Value left, Condition condition, Value right, bool jump_when, Place target) {
    Operation operation = Operation::jump_if;
    if (unify(left, right)) {
      operation = jump_when ? Operation::jump_if_real : Operation::jump_unless_real;
    } else if (!jump_when) {
      condition = opposite(condition);
    }
    out_.emit({operation, condition, left.holder, right.holder, 0, 0, right.constant}, target);
  }

  void compare_texts(const Syntax& node, const Syntax& left, const Syntax& right, bool jump_when,
                     Place target) {
    if (!is_text(right)) {
      if (right.kind == Kind::name && !meaning_of(right)) refuse_unquoted(right);
      refuse(right.position, "a text cannot be compared with a number");
    }
    if (node.condition > Condition::unequal) refuse(node.position, "texts take only == and !=");
    const Condition condition = jump_when ? node.condition : opposite(node.condition);
    if (left.kind == Kind::text && right.kind == Kind::text) {
      if (constants_match(left, right) == (condition == Condition::equal)) {
        out_.emit({Operation::jump}, target);
      }
      return;
    }
    const Syntax& field = left.kind == Kind::text ? right : left;
    const Syntax& other = left.kind == Kind::text ? left : right;
    const bool is_pattern = other.kind == Kind::text;
    out_.emit({is_pattern ? Operation::jump_if_matches : Operation::jump_if_same_text, condition, 0,
               no_register, out_.input(meaning_of(field)->input), 0,
               is_pattern ? out_.pattern(other.text) : out_.input(meaning_of(other)->input)},
              target);
  }

  [[noreturn]] void refuse_unquoted(const Syntax& name) const {
    if (name.text.starts_with('$')) refuse_unknown(filter_, name, scope_);
    throw UnknownName(filter_.text(), name.position,
                      fmt::format("{} has no field {}; a text goes in double quotes",
                                  in_quotes(scope_.event->name), in_quotes(name.text)));
  }

  [[nodiscard]] bool constants_match(const Syntax& left, const Syntax& right) const {
    const auto is_plain = [](const Syntax& text) {
      return text.text.find(wildcard) == std::string::npos;
    };
    if (!is_plain(left) && !is_plain(right))
      refuse(right.position, "two patterns cannot be compared");
    const std::string& plain = is_plain(left) ? left.text : right.text;
    return matches(is_plain(left) ? right.text : left.text, {plain.data(), plain.size()});
  }

  // Makes both real if either is, and says so.
  bool unify(Value& left, Value& right) {
    if (!left.is_real && !right.is_real) return false;
    for (Value* side : {&left, &right}) {
      if (std::exchange(side->is_real, true)) continue;
      if (side->holder != no_register) out_.emit({Operation::to_real, {}, side->holder});
      side->constant = std::bit_cast<int64_t>(static_cast<double>(side->constant));
    }
    return true;
  }

  Value in_register(Value value, uint8_t free) {
    if (value.holder == no_register)
      out_.emit({Operation::move, {}, free, no_register, 0, 0, value.constant});
    return {value.is_real, free};
  }

  void require_register(uint8_t number, const Syntax& node) const {
    if (number < register_count) return;
    refuse(node.position, fmt::format("it keeps over {} partial results at once", register_count));
  }

  Value value(const Syntax& node, uint8_t free) {
    require_register(free, node);
    switch (node.kind) {
      case Kind::integer:
      case Kind::real:
        return {node.kind == Kind::real, no_register, node.integer};
      case Kind::text:
        refuse(node.position, "a number is needed here, not a text");
      case Kind::name:
        return load(node, free);
      case Kind::plus:
        return value(node.operands[0], free);
      case Kind::negate:
        return apply(value(node.operands[0], free), Operation::multiply, {false, no_register, -1},
                     node.position, free);
      case Kind::complement:
        return apply(value(node.operands[0], free), Operation::bit_xor, {false, no_register, -1},
                     node.position, free);
      case Kind::arithmetic:
        return arithmetic(node, free);
      default:
        return truth(node, free);
    }
  }

  Value load(const Syntax& name, uint8_t free) {
    const auto meaning = meaning_of(name);
    if (!meaning) {
      if (name.index || (name.text != "true" && name.text != "false"))
        refuse_unknown(filter_, name, scope_);
      return {false, no_register, name.text == "true" ? 1 : 0};
    }
    if (meaning->is_text()) {
      refuse(name.position, fmt::format("{} of {} is a text, and a number is needed here",
                                        in_quotes(name.text), in_quotes(scope_.event->name)));
    }
    const uint16_t input = out_.input(meaning->input);
    if (meaning->element) {
      // No event has that many elements, and an offset then fits in 32 bits.
      const int64_t element = std::min<uint64_t>(*meaning->element, TRACER_MAX_EVENT_SIZE);
      out_.emit({Operation::load_element, {}, free, no_register, input, 0, element}, when_false_);
    } else {
      out_.emit({Operation::load, {}, free, no_register, input});
    }
    return {meaning->is_real(), free};
  }

  Value arithmetic(const Syntax& node, uint8_t free) {
    Value result = in_register(value(node.operands[0], free), free);
    for (const Syntax& operand : std::span(node.operands).subspan(1)) {
      result =
          apply(result, operand.joiner, value(operand, free + 1), operand.joiner_position, free);
    }
    return result;
  }

  Value apply(Value left, Operation operation, Value right, size_t position, uint8_t free) {
    left = in_register(left, free);
    if (unify(left, right)) {
      if (operation > Operation::divide) refuse(position, "this operator takes only integers");
      operation =
          static_cast<Operation>(static_cast<int>(operation) - static_cast<int>(Operation::add) +
                                 static_cast<int>(Operation::real_add));
    }
    const Instruction instruction{operation, {}, free, right.holder, 0, 0, right.constant};
    if (may_fault(operation)) {
      out_.emit(instruction, when_false_);
    } else {
      out_.emit(instruction);
    }
    return left;
  }

  Value truth(const Syntax& node, uint8_t free) {
    const Place is_false = out_.new_label();
    const Place done = out_.new_label();
    branch(node, false, is_false, free);
    out_.emit({Operation::move, {}, free, no_register, 0, 0, 1});
    out_.emit({Operation::jump}, done);
    out_.place(is_false);
    out_.emit({Operation::move, {}, free, no_register, 0, 0, 0});
    out_.place(done);
    return {false, free};
  }

  ProgramBuilder& out_;
  const Filter& filter_;
  const Scope& scope_;
  Place when_false_;
};

}  // namespace

Program compile(std::span<const Filter> filters, const Scope& scope) {
  ProgramBuilder out;
  const Place accepted = out.new_label();
  for (const Filter& filter : filters) {
    if (scope.is_kernel) filter.check_for_kernel();
    const Place when_false = out.new_label();
    Lowering(out, filter, scope, when_false).branch(filter.syntax(), true, accepted, 0);
    out.place(when_false);
  }
  // Rejecting is the common case, so it is the one that falls through.
  out.emit({Operation::reject});
  out.place(accepted);
  out.emit({Operation::accept});
  return std::move(out).finish();
}

void check(const Filter& filter, const Scope& scope) { compile({&filter, 1}, scope); }

}  // namespace tracer::filter
