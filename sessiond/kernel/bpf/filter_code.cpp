#include "sessiond/kernel/bpf/filter_code.h"

#include <tracer/abi/module.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "lib/base/error.h"
#include "sessiond/kernel/bpf/tally_code.h"
#include "sessiond/kernel/model/arithmetic.h"

namespace tracer::sessiond::bpf {
namespace {

using filter::Input;
using filter::Instruction;
using filter::Operation;
using filter::Origin;
using kernel::Source;
using Kind = Expression::Kind;

constexpr size_t max_kept = 8;  // inputs, each in a stack slot

// By filter::Condition.
constexpr std::array<uint8_t, 6> comparisons{BPF_JEQ,  BPF_JNE,  BPF_JSLT,
                                             BPF_JSGE, BPF_JSGT, BPF_JSLE};

Field field_of(const Input& input) { return {"", static_cast<tracer_type>(input.type)}; }

// What has been read on every way to an instruction.
struct Known {
  std::set<uint16_t> kept;
  std::optional<uint16_t> subject;
  bool has_buffer = false;

  void meet(const Known& other) {
    std::erase_if(kept, [&](uint16_t input) { return !other.kept.contains(input); });
    if (subject != other.subject) subject.reset();
    has_buffer &= other.has_buffer;
  }
};

// The filter's register 0 is `cursor`, and the others are stack slots.
class Translation {
 public:
  Translation(Generator& code, TextBuffers& buffers, const kernel::EventFilter& filter,
              const filter::Program& program, const FilterSite& site)
      : code_(code), filter_(filter), program_(program), site_(site) {
    std::map<uint16_t, int> loads;
    for (const Instruction& step : program.code) {
      if (step.a != 0 && !registers_.contains(step.a)) registers_[step.a] = code.new_slot();
      if (step.operation == Operation::load && ++loads[step.input] == 2 &&
          kept_.size() < max_kept) {
        kept_[step.input] = code.new_slot();
      }
    }
    if (std::ranges::any_of(program.code, [](const Instruction& step) {
          return step.operation == Operation::jump_if_matches ||
                 step.operation == Operation::jump_if_same_text;
        }))
      texts_.emplace(code, buffers);
  }

  void write() {
    for (size_t index = 0; index < program_.code.size(); ++index) {
      if (const auto target = targets_.find(index); target != targets_.end()) {
        code_.place(target->second.label);
        if (known_) target->second.known.meet(*known_);
        known_ = target->second.known;
      }
      if (known_) translate(program_.code[index]);
      if (code_.size() > max_filter_instructions) {
        fail(
            "the filters of a kernel event, or of a channel's system calls, may come to {} eBPF "
            "instructions; make them shorter",
            max_filter_instructions);
      }
    }
  }

  [[nodiscard]] Operands operands() {
    return {[this](const Input& scalar) { read(scalar); },
            [this](const Input& text) -> const Source& { return source(text); }};
  }

 private:
  struct Target {
    Label label;
    Known known;
  };

  // To be called where the jump is, since it notes what is known there.
  Label target_of(const Instruction& step) {
    const auto [target, is_new] =
        targets_.try_emplace(step.target, Target{code_.new_label(), *known_});
    if (!is_new) target->second.known.meet(*known_);
    return target->second.label;
  }

  void leave(Label target) {
    code_.jump(target);
    known_.reset();
  }

  Register fetch(uint8_t number, Register spare) {
    if (number == 0) return cursor;
    code_.load(8, spare, registers_.at(number));
    code_.forget(spare);
    return spare;
  }

  void assign(uint8_t number, Register value) {
    if (number != 0) {
      code_.store(8, registers_.at(number), value);
    } else if (value != cursor) {
      code_.move(cursor, value);
    }
  }

  Operand operand(const Instruction& step) {
    return step.b == filter::no_register ? code_.constant(step.immediate, r1) : fetch(step.b, r1);
  }

  void operand_to_r1(const Instruction& step) {
    if (const Operand value = operand(step); !value.is_register || value.value != r1)
      code_.move(r1, value);
  }

  [[nodiscard]] const Input& input(size_t number) const { return program_.inputs[number]; }

  [[nodiscard]] const Source& source(const Input& of) const {
    const Source& found =
        (of.origin == Origin::context ? filter_.contexts : site_.fields)[of.index];
    if (found.from == Source::From::kernel_stack || found.from == Source::From::user_stack)
      fail("a kernel filter cannot index a call stack; a sample's 'ip' is its innermost address");
    return found;
  }

  void translate(const Instruction& step) {
    switch (step.operation) {
      case Operation::accept:
      case Operation::reject:
        if (texts_) texts_->release_buffer();
        return leave(step.operation == Operation::accept ? site_.if_accepted : site_.if_rejected);
      case Operation::jump:
        return leave(target_of(step));
      case Operation::move:
        operand_to_r1(step);
        return assign(step.a, r1);
      case Operation::load:
        load(step.input);
        return assign(step.a, r0);
      case Operation::load_element:
        load_element(step);
        return assign(step.a, r0);
      case Operation::divide:
      case Operation::remainder:
        return divide(step);
      case Operation::jump_if: {
        const Register left = fetch(step.a, r0);
        const Operand right = operand(step);
        return code_.jump_if(left, comparisons.at(static_cast<size_t>(step.condition)), right,
                             target_of(step));
      }
      case Operation::jump_if_matches:
      case Operation::jump_if_same_text:
        return compare_text(step);
      default:
        return calculate(step);
    }
  }

  void load(uint16_t number) {
    const auto kept = kept_.find(number);
    if (known_->kept.contains(number)) {
      code_.load(8, r0, kept->second);
    } else {
      read(input(number));
      if (kept != kept_.end()) {
        code_.store(8, kept->second, r0);
        known_->kept.insert(number);
      }
    }
    code_.forget(r0);
  }

  void read(const Input& scalar) {
    if (scalar.origin == Origin::variable) {
      code_.map_value(r0, filter_.variables, scalar.index * sizeof(int64_t));
      code_.load(8, r0, {r0});
    } else if (scalar.origin == Origin::duration) {
      code_.load(8, r0, site_.duration);
    } else if (scalar.origin == Origin::cpu) {
      code_.call(BPF_FUNC_get_smp_processor_id);
    } else {
      const Field field = field_of(scalar);
      code_.evaluate(source(scalar).value.narrowed(field.element_size(), field.is_signed()));
    }
  }

  void load_element(const Instruction& step) {
    const Input& list = input(step.input);
    const auto index = static_cast<uint64_t>(step.immediate);
    const Source& from = source(list);
    const Field element = field_of(list);
    const auto size = static_cast<uint8_t>(element.element_size());
    const uint64_t most = list.shape == TRACER_SHAPE_ARRAY ? list.length
                          : from.stride != 0               ? TRACER_MAX_STRIDED
                                                           : TRACER_KERNEL_MAX_PART / size;
    if (index >= most) {
      code_.jump(target_of(step));
      return;
    }
    if (list.shape == TRACER_SHAPE_SEQUENCE) {
      code_.evaluate(from.count);
      code_.jump_if(r0, BPF_JLE, step.immediate, target_of(step));
    }
    code_.evaluate({from.from == Source::From::user ? Kind::load_user : Kind::load,
                    0,
                    size,
                    element.is_signed(),
                    {from.value + step.immediate * (from.stride != 0 ? from.stride : size)}});
  }

  void calculate(const Instruction& step) {
    static const std::map<Operation, uint8_t> codes{
        {Operation::add, BPF_ADD},        {Operation::subtract, BPF_SUB},
        {Operation::multiply, BPF_MUL},   {Operation::bit_and, BPF_AND},
        {Operation::bit_or, BPF_OR},      {Operation::bit_xor, BPF_XOR},
        {Operation::shift_left, BPF_LSH}, {Operation::shift_right, BPF_RSH}};
    const auto code = codes.find(step.operation);
    if (code == codes.end()) fail("a kernel filter cannot compute with floating point");
    const Register value = fetch(step.a, r0);
    if (code->second == BPF_LSH || code->second == BPF_RSH) {
      operand_to_r1(step);
      code_.jump_if(r1, BPF_JGT, 63, target_of(step));
      code_.apply(code->second, value, r1);
    } else {
      code_.apply(code->second, value, operand(step));
    }
    assign(step.a, value);
  }

  // Before Linux 6.6 eBPF divides only without a sign. So this divides the magnitudes.
  void divide(const Instruction& step) {
    const auto negate_if = [this](Register value, Register all_ones) {
      code_.apply(BPF_XOR, value, all_ones);
      code_.apply(BPF_SUB, value, all_ones);
    };
    const auto take_sign = [&](Register value, Register sign) {
      code_.move(sign, value);
      code_.apply(BPF_ARSH, sign, 63);
      negate_if(value, sign);
    };
    const Register value = fetch(step.a, r0);
    operand_to_r1(step);
    code_.jump_if(r1, BPF_JEQ, 0, target_of(step));
    take_sign(value, r2);
    take_sign(r1, r3);
    code_.apply(step.operation == Operation::divide ? BPF_DIV : BPF_MOD, value, r1);
    if (step.operation == Operation::divide) code_.apply(BPF_XOR, r2, r3);
    negate_if(value, r2);
    assign(step.a, value);
  }

  void make_subject(uint16_t number) {
    if (!std::exchange(known_->has_buffer, true)) texts_->take_buffer(site_.if_busy);
    if (std::exchange(known_->subject, number) != number)
      texts_->read_subject(input(number), source(input(number)));
  }

  void compare_text(const Instruction& step) {
    make_subject(step.input);
    const bool jumps_if_equal = step.condition == filter::Condition::equal;
    const Label next = code_.new_label();
    const Label unequal = jumps_if_equal ? next : target_of(step);
    if (step.operation == Operation::jump_if_matches) {
      texts_->match(program_.pattern(step), unequal);
    } else {
      texts_->compare_with(input(step.immediate), source(input(step.immediate)), unequal);
    }
    if (jumps_if_equal) code_.jump(target_of(step));
    code_.place(next);
  }

  Generator& code_;
  const kernel::EventFilter& filter_;
  const filter::Program& program_;
  const FilterSite& site_;
  std::optional<TextCode> texts_;
  std::map<uint8_t, Address> registers_;
  std::map<uint16_t, Address> kept_;  // the inputs that are loaded more than once
  std::map<size_t, Target> targets_;
  std::optional<Known> known_ = Known{};  // nothing where no way leads
};

}  // namespace

void write_filter(Generator& code, TextBuffers& buffers, const kernel::EventFilter& filter,
                  const FilterSite& site) {
  for (const kernel::Tally& tally : filter.tallies) {
    FilterSite inner = site;
    inner.if_accepted = code.new_label();
    inner.if_rejected = code.new_label();
    code.with_own_slots([&] {
      Translation translation(code, buffers, filter, tally.program, inner);
      translation.write();
      code.place(inner.if_accepted);
      code.move(r0, tally.event_number.value_or(0));
      if (!tally.event_number && site.load_event_number) site.load_event_number();
      write_tally(code, tally, translation.operands());
    });
    code.place(inner.if_rejected);
  }
  code.with_own_slots([&] { Translation(code, buffers, filter, filter.program, site).write(); });
}

}  // namespace tracer::sessiond::bpf
