#pragma once

// The x86-64 registers, for hooks whose context begins with a struct pt_regs.

#include <string_view>

#include "sessiond/kernel/model/event.h"

namespace tracer::sessiond::kernel {

constexpr uint32_t register_argument_count = 6;

// By the assembler's name, without '%': "rax", "r8d", "sil", "ah".
std::optional<Expression> register_value(std::string_view name);

Expression instruction_pointer();
Expression return_value();
// At a function's first instruction. They count from 1.
Expression function_argument(uint32_t number, bool is_go = false);
// At a return instruction.
Expression return_address();

}  // namespace tracer::sessiond::kernel
