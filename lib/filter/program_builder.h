#pragma once

#include <array>

#include "lib/filter/filter.h"

namespace tracer::filter {

// Appends instructions, resolves labels, and leaves out a load of what a register still holds.
class ProgramBuilder {
 public:
  struct Label {
    size_t number;
  };

  Label new_label();
  void place(Label label);

  void emit(Instruction instruction);
  void emit(Instruction instruction, Label target);

  uint16_t input(const Input& input);
  int64_t pattern(std::string_view pattern);

  Program finish() &&;

 private:
  Program program_;
  std::vector<std::vector<size_t>> jumps_;  // by label, the instructions that wait for it
  std::array<std::optional<uint16_t>, register_count> held_;
};

}  // namespace tracer::filter
