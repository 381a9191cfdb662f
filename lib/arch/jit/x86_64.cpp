// Native code for filters. It calls nothing and has no frame: what registers cannot hold lies in
// the red zone, which signal handlers respect.

#include "lib/arch/jit/jit.h"

#if defined(__x86_64__)

#include <xbyak/xbyak.h>

#include <deque>

#include "lib/schema/field_types.h"

namespace tracer::filter {
namespace {

// rdi: arguments. rsi: contexts. r8, r9: registers 0 and 1. rax, rcx, rdx, r10, r11: scratch.
class Generator : public Xbyak::CodeGenerator {
 public:
  Generator(const Program& program, std::string& buffer)
      : CodeGenerator(buffer.size(), buffer.data()),
        program_(program),
        places_(program.code.size()) {
    setDefaultJmpNEAR(true);
    dd(0xfa1e0ff3);  // endbr64
    for (const Input& input : program.inputs) {
      if (input.origin != Origin::variable) continue;
      mov(variables_, rdx);
      break;
    }
    for (size_t number = 0; number < program.code.size(); ++number) {
      L(places_[number]);
      translate(program.code[number]);
    }
    L(null_text_);
    for (const char letter : "(null)") db(letter);
  }

 private:
  using Place = Xbyak::Label;
  using Register = Xbyak::Reg64;

  static bool fits_32_bits(int64_t value) { return value == static_cast<int32_t>(value); }
  [[nodiscard]] Xbyak::Address slot(uint8_t number) const { return qword[rsp - 8 * number]; }

  // Where to work on a program's register: itself if it is a real one, and otherwise rax.
  [[nodiscard]] const Register& workplace(uint8_t number) const {
    return number == 0 ? r8 : number == 1 ? r9 : rax;
  }
  const Register& fetch(uint8_t number) {
    if (number > 1) mov(rax, slot(number));
    return workplace(number);
  }
  void keep(uint8_t number) {
    if (number > 1) mov(slot(number), rax);
  }
  void fetch_operand(const Register& into, const Instruction& step) {
    if (step.b == no_register) {
      mov(into, static_cast<uint64_t>(step.immediate));
    } else if (step.b > 1) {
      mov(into, slot(step.b));
    } else {
      mov(into, workplace(step.b));
    }
  }

  void translate(const Instruction& step) {
    Place& target = places_[step.target];
    switch (step.operation) {
      case Operation::accept:
      case Operation::reject:
        mov(eax, step.operation == Operation::accept ? 1 : 0);
        return ret();
      case Operation::jump:
        return jmp(target);
      case Operation::jump_if:
        return compare(step, target);
      case Operation::jump_if_matches:
      case Operation::jump_if_same_text:
        return compare_texts(step, target);
      case Operation::jump_if_real:
      case Operation::jump_unless_real:
        return compare_reals(step, target);
      case Operation::move:
        fetch_operand(workplace(step.a), step);
        break;
      case Operation::load:
        load(workplace(step.a), program_.inputs[step.input]);
        break;
      case Operation::load_element:
        load_element(workplace(step.a), program_.inputs[step.input], step.immediate, target);
        break;
      default:
        fetch_operand(rcx, step);
        if (step.operation < Operation::to_real) {
          calculate(step.operation, fetch(step.a), target);
        } else {
          calculate_real(step.operation, fetch(step.a), target);
        }
    }
    keep(step.a);
  }

  void widen(const Register& into, const Xbyak::RegExp& at, uint8_t type) {
    const bool is_signed = type <= TRACER_TYPE_I64;
    const uint8_t size = field_types[type].size;
    if (type == TRACER_TYPE_F32) {
      cvtss2sd(xmm0, dword[at]);
      movq(into, xmm0);
    } else if (size == 8) {
      mov(into, qword[at]);
    } else if (size == 4) {
      is_signed ? movsxd(into, dword[at]) : mov(into.cvt32(), dword[at]);
    } else {
      const Xbyak::Address small = size == 2 ? word[at] : byte[at];
      is_signed ? movsx(into, small) : movzx(into, small);
    }
  }

  void load(const Register& into, const Input& input) {
    if (input.origin != Origin::variable) {
      return widen(into, (input.origin == Origin::field ? rdi : rsi) + input.index, input.type);
    }
    mov(into, variables_);
    mov(into, qword[into + input.index * sizeof(int64_t)]);
  }

  // A null array reads as zeros, and a null sequence as empty.
  void load_element(const Register& into, const Input& input, int64_t index, Place& missing) {
    const bool is_array = input.shape == TRACER_SHAPE_ARRAY;
    if (is_array && index >= input.length) return jmp(missing);
    if (!is_array) {
      cmp(qword[rdi + input.index + offsetof(tracer_slice, count)], index);
      jbe(missing);
    }
    Place done;
    mov(into, qword[rdi + input.index]);
    test(into, into);
    jz(is_array ? done : missing);
    widen(into, into + index * field_types[input.type].size, input.type);
    L(done);
  }

  // The operand is in rcx.
  void calculate(Operation operation, const Register& left, Place& fault) {
    switch (operation) {
      case Operation::add:
        return add(left, rcx);
      case Operation::subtract:
        return sub(left, rcx);
      case Operation::multiply:
        return imul(left, rcx);
      case Operation::bit_and:
        return and_(left, rcx);
      case Operation::bit_or:
        return or_(left, rcx);
      case Operation::bit_xor:
        return xor_(left, rcx);
      case Operation::shift_left:
      case Operation::shift_right:
        cmp(rcx, 63);
        ja(fault);
        return operation == Operation::shift_left ? shl(left, cl) : shr(left, cl);
      default:
        divide(left, operation == Operation::remainder, fault);
    }
  }

  // The processor traps on INT64_MIN / -1, so it never sees a divisor of -1.
  void divide(const Register& left, bool wants_remainder, Place& fault) {
    Place ordinary;
    test(rcx, rcx);
    jz(fault);
    mov(rax, left);
    cmp(rcx, -1);
    jne(ordinary);
    neg(rax);
    neg(rcx);
    L(ordinary);
    cqo();
    idiv(rcx);
    mov(left, wants_remainder ? rdx : rax);
  }

  void calculate_real(Operation operation, const Register& left, Place& fault) {
    movq(xmm0, left);
    movq(xmm1, rcx);
    if (operation == Operation::to_real) cvtsi2sd(xmm0, left);
    if (operation == Operation::real_add) addsd(xmm0, xmm1);
    if (operation == Operation::real_subtract) subsd(xmm0, xmm1);
    if (operation == Operation::real_multiply) mulsd(xmm0, xmm1);
    if (operation == Operation::real_divide) {
      add(rcx, rcx);  // drops the sign
      jz(fault);
      divsd(xmm0, xmm1);
    }
    movq(left, xmm0);
  }

  void compare(const Instruction& step, Place& target) {
    if (step.b == no_register && fits_32_bits(step.immediate)) {
      cmp(fetch(step.a), static_cast<uint32_t>(step.immediate));
    } else {
      fetch_operand(rcx, step);
      cmp(fetch(step.a), rcx);
    }
    switch (step.condition) {
      case Condition::equal:
        return je(target);
      case Condition::unequal:
        return jne(target);
      case Condition::less:
        return jl(target);
      case Condition::at_least:
        return jge(target);
      case Condition::greater:
        return jg(target);
      case Condition::at_most:
        return jle(target);
    }
  }

  void compare_reals(const Instruction& step, Place& target) {
    fetch_operand(rcx, step);
    const bool swaps =
        step.condition == Condition::greater || step.condition == Condition::at_least;
    movq(swaps ? xmm1 : xmm0, fetch(step.a));
    movq(swaps ? xmm0 : xmm1, rcx);
    // CMPSD's predicates, in the order of Condition.
    constexpr std::array<uint8_t, 6> predicates{0, 4, 1, 2, 1, 2};
    cmpsd(xmm0, xmm1, predicates.at(static_cast<size_t>(step.condition)));
    movq(rax, xmm0);
    test(rax, rax);
    step.operation == Operation::jump_if_real ? jnz(target) : jz(target);
  }

  void load_text(const Register& data, const Register& limit, const Input& input) {
    if (input.shape == TRACER_SHAPE_ARRAY) {
      mov(limit, input.length);
    } else {
      mov(limit, qword[rdi + input.index + offsetof(tracer_slice, count)]);
    }
    if (input.origin != Origin::field) return lea(data, ptr[rsi + input.index]);
    Place done;
    mov(data, qword[rdi + input.index]);
    test(data, data);
    jnz(done, T_SHORT);
    lea(data, ptr[rip + null_text_]);
    mov(limit, input.shape == TRACER_SHAPE_STRING ? TRACER_UNTIL_NUL : 0);
    L(done);
  }

  void jump_at_end(const Register& data, const Register& limit, size_t ahead, Place& end) {
    cmp(limit, ahead);
    je(end);
    cmp(byte[data + ahead], 0);
    je(end);
  }

  void compare_texts(const Instruction& step, Place& target) {
    Place after;
    Place& same = step.condition == Condition::equal ? target : after;
    Place& different = step.condition == Condition::equal ? after : target;
    load_text(rax, rdx, program_.inputs[step.input]);
    if (step.operation == Operation::jump_if_matches) {
      match(program_.pattern(step), same, different);
    } else {
      load_text(rcx, r10, program_.inputs[step.immediate]);
      match_other_text(same, different);
    }
    L(after);
  }

  // Takes each piece between wildcards at the first place where it fits. Bytes are compared one by
  // one, so nothing past the text's NUL is read.
  void match(std::string_view pattern, Place& same, Place& different) {
    for (bool may_slide = false;; may_slide = true) {
      const std::string_view piece = pattern.substr(0, pattern.find(wildcard));
      const bool is_last = piece.size() == pattern.size();
      if (is_last && may_slide && piece.empty()) return jmp(same);
      Place attempt;
      Place slide;
      if (may_slide) {
        jmp(attempt);
        L(slide);
        jump_at_end(rax, rdx, 0, different);
        inc(rax);
        dec(rdx);
      }
      L(attempt);
      Place& mismatch = may_slide ? slide : different;
      cmp(rdx, piece.size());
      jb(different);
      for (size_t at = 0; at < piece.size(); ++at) {
        cmp(byte[rax + at], static_cast<uint8_t>(piece[at]));
        jne(mismatch);
      }
      if (is_last) {
        jump_at_end(rax, rdx, piece.size(), same);
        return jmp(mismatch);
      }
      add(rax, piece.size());
      sub(rdx, piece.size());
      pattern.remove_prefix(piece.size() + 1);
    }
  }

  void match_other_text(Place& same, Place& different) {
    Place again;
    Place first_ended;
    L(again);
    jump_at_end(rax, rdx, 0, first_ended);
    jump_at_end(rcx, r10, 0, different);
    mov(r11b, byte[rax]);
    cmp(r11b, byte[rcx]);
    jne(different);
    for (const Register& pointer : {rax, rcx}) inc(pointer);
    for (const Register& limit : {rdx, r10}) dec(limit);
    jmp(again);
    L(first_ended);
    jump_at_end(rcx, r10, 0, same);
    jmp(different);
  }

  const Program& program_;
  std::deque<Place> places_;
  Place null_text_;
  const Xbyak::Address variables_ = slot(register_count);
};

}  // namespace

std::string generate_native(const Program& program) {
  // No instruction, and no byte of a pattern, takes more.
  constexpr size_t max_instruction_size = 192;
  constexpr size_t max_size_per_pattern_byte = 64;
  std::string code(max_instruction_size * (program.code.size() + 1) +
                       max_size_per_pattern_byte * program.patterns.size(),
                   '\0');
  const size_t size = Generator(program, code).getSize();
  code.resize(size);
  return code;
}

}  // namespace tracer::filter

#else

std::string tracer::filter::generate_native(const Program& /*program*/) { return {}; }

#endif
