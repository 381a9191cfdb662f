#include "sessiond/kernel/bpf/assembler.h"

#include <utility>

#include "lib/base/error.h"

namespace tracer::sessiond::bpf {
namespace {

unsigned width(unsigned size) {
  if (size == 1) return BPF_B;
  if (size == 2) return BPF_H;
  return size == 4 ? BPF_W : BPF_DW;
}

int16_t short_offset(int64_t offset) {
  if (!std::in_range<int16_t>(offset)) fail("an offset of {} is too large for eBPF", offset);
  return static_cast<int16_t>(offset);
}

}  // namespace

void Assembler::emit(unsigned code, unsigned to, unsigned from, int64_t offset, int32_t immediate) {
  code_.push_back({static_cast<uint8_t>(code), static_cast<uint8_t>(to & 15U),
                   static_cast<uint8_t>(from & 15U), short_offset(offset), immediate});
}

Label Assembler::new_label() {
  places_.push_back(0);
  return Label{places_.size() - 1};
}

void Assembler::place(Label label) { places_[static_cast<size_t>(label)] = code_.size(); }

void Assembler::move_wide(Register to, uint64_t constant) {
  if (std::in_range<int32_t>(static_cast<int64_t>(constant))) {
    move(to, static_cast<int64_t>(constant));
    return;
  }
  emit(BPF_LD | BPF_DW, to, 0, 0, static_cast<int32_t>(constant));
  emit(0, 0, 0, 0, static_cast<int32_t>(constant >> 32U));
}

void Assembler::apply(uint8_t operation, Register to, Operand operand) {
  if (operand.is_register) {
    emit(BPF_ALU64 | BPF_X | operation, to, operand.value, 0, 0);
  } else {
    emit(BPF_ALU64 | operation, to, 0, 0, operand.value);
  }
}

void Assembler::address_of(Register to, Address address) {
  if (to != address.base) move(to, address.base);
  if (address.offset != 0) apply(BPF_ADD, to, address.offset);
}

void Assembler::map(Register to, int map_fd) {
  emit(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map_fd);
  emit(0, 0, 0, 0, 0);
}

void Assembler::map_value(Register to, int map_fd, uint32_t offset) {
  emit(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_VALUE, 0, map_fd);
  emit(0, 0, 0, 0, static_cast<int32_t>(offset));
}

void Assembler::load(unsigned size, Register to, Address from) {
  emit(BPF_LDX | BPF_MEM | width(size), to, from.base, from.offset, 0);
}

void Assembler::store(unsigned size, Address to, Operand from) {
  if (from.is_register) {
    emit(BPF_STX | BPF_MEM | width(size), to.base, from.value, to.offset, 0);
  } else {
    emit(BPF_ST | BPF_MEM | width(size), to.base, 0, to.offset, from.value);
  }
}

void Assembler::atomic(int32_t operation, Address at, Register operand) {
  emit(BPF_STX | BPF_ATOMIC | BPF_DW, at.base, operand, at.offset, operation);
}

void Assembler::jump(Label target) {
  jumps_.emplace_back(code_.size(), target);
  emit(BPF_JMP, 0, 0, 0, 0);
}

void Assembler::jump_if(Register left, uint8_t comparison, Operand right, Label target) {
  jumps_.emplace_back(code_.size(), target);
  if (right.is_register) {
    emit(BPF_JMP | BPF_X | comparison, left, right.value, 0, 0);
  } else {
    emit(BPF_JMP | comparison, left, 0, 0, right.value);
  }
}

void Assembler::call(bpf_func_id helper) { emit(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }

void Assembler::exit(int32_t result) {
  move(r0, result);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

std::vector<bpf_insn> Assembler::finish() const {
  std::vector<bpf_insn> code = code_;
  for (const auto& [at, target] : jumps_) {
    code[at].off =
        short_offset(static_cast<int64_t>(places_[static_cast<size_t>(target)] - at) - 1);
  }
  return code;
}

}  // namespace tracer::sessiond::bpf
