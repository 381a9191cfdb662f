#include "lib/filter/program_builder.h"

#include <algorithm>

namespace tracer::filter {
namespace {

bool is_only_a_jump(Operation operation) {
  return operation == Operation::jump_if || operation == Operation::jump_if_matches ||
         operation == Operation::jump_if_same_text || operation == Operation::jump_if_real ||
         operation == Operation::jump_unless_real;
}

}  // namespace

ProgramBuilder::Label ProgramBuilder::new_label() {
  jumps_.emplace_back();
  return {jumps_.size() - 1};
}

void ProgramBuilder::place(Label label) {
  for (const size_t jump : jumps_[label.number]) {
    program_.code[jump].target = static_cast<uint16_t>(program_.code.size());
    held_ = {};
  }
}

void ProgramBuilder::emit(Instruction instruction) {
  if (program_.code.size() == max_instructions) {
    fail("the filters on one event take over {} steps together; simplify them", max_instructions);
  }
  if (instruction.operation == Operation::load) {
    if (std::exchange(held_[instruction.a], instruction.input) == instruction.input) return;
  } else if (!is_only_a_jump(instruction.operation)) {
    held_[instruction.a].reset();
  }
  program_.code.push_back(instruction);
}

void ProgramBuilder::emit(Instruction instruction, Label target) {
  jumps_[target.number].push_back(program_.code.size());
  emit(instruction);
}

uint16_t ProgramBuilder::input(const Input& input) {
  auto& inputs = program_.inputs;
  const size_t number =
      std::ranges::find_if(inputs,
                           [&](const Input& known) {
                             return known.origin == input.origin && known.index == input.index;
                           }) -
      inputs.begin();
  if (number == inputs.size()) inputs.push_back(input);
  return static_cast<uint16_t>(number);
}

int64_t ProgramBuilder::pattern(std::string_view pattern) {
  const size_t offset = program_.patterns.size();
  program_.patterns += pattern;
  return name_pattern(offset, pattern.size());
}

// Drops what no path reaches, which the kernel's verifier would refuse.
Program ProgramBuilder::finish() && {
  std::vector<Instruction>& code = program_.code;
  std::vector<bool> reached(code.size() + 1);
  std::vector<uint16_t> new_numbers(code.size());
  std::vector<Instruction> kept;
  reached[0] = true;
  for (size_t number = 0; number < code.size(); ++number) {
    if (!reached[number]) continue;
    const Instruction& instruction = code[number];
    new_numbers[number] = static_cast<uint16_t>(kept.size());
    kept.push_back(instruction);
    if (instruction.operation > Operation::jump) reached[number + 1] = true;
    reached[instruction.target] = true;
  }
  for (Instruction& instruction : kept) instruction.target = new_numbers[instruction.target];
  code = std::move(kept);
  return std::move(program_);
}

}  // namespace tracer::filter
