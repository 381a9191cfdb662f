#include "sessiond/kernel/probes/registers.h"

#include <array>

#include "sessiond/kernel/model/arithmetic.h"

namespace tracer::sessiond::kernel {
namespace {

struct Register {
  int64_t slot;                           // in struct pt_regs
  std::array<std::string_view, 4> names;  // of its low 8, 4, 2 and 1 bytes
  std::string_view second_byte = {};
};

constexpr std::array<Register, 16> registers = {{
    {0, {"r15", "r15d", "r15w", "r15b"}},
    {1, {"r14", "r14d", "r14w", "r14b"}},
    {2, {"r13", "r13d", "r13w", "r13b"}},
    {3, {"r12", "r12d", "r12w", "r12b"}},
    {4, {"rbp", "ebp", "bp", "bpl"}},
    {5, {"rbx", "ebx", "bx", "bl"}, "bh"},
    {6, {"r11", "r11d", "r11w", "r11b"}},
    {7, {"r10", "r10d", "r10w", "r10b"}},
    {8, {"r9", "r9d", "r9w", "r9b"}},
    {9, {"r8", "r8d", "r8w", "r8b"}},
    {10, {"rax", "eax", "ax", "al"}, "ah"},
    {11, {"rcx", "ecx", "cx", "cl"}, "ch"},
    {12, {"rdx", "edx", "dx", "dl"}, "dh"},
    {13, {"rsi", "esi", "si", "sil"}},
    {14, {"rdi", "edi", "di", "dil"}},
    {19, {"rsp", "esp", "sp", "spl"}},
}};

constexpr int64_t ax_slot = 10;
constexpr int64_t ip_slot = 16;
constexpr std::array<int64_t, register_argument_count> argument_slots = {14, 13, 12, 11, 9, 8};
constexpr std::array<int64_t, register_argument_count> go_argument_slots = {10, 5, 11, 14, 13, 9};
constexpr int64_t sp_slot = 19;

Expression saved(int64_t slot) { return Expression::context(slot * 8); }

}  // namespace

std::optional<Expression> register_value(std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (const auto& [slot, names, second_byte] : registers) {
    if (name == second_byte) return (saved(slot) >> 8) & 0xff;
    if (name == names[0]) return saved(slot);
    for (size_t index = 1; index < names.size(); ++index) {
      const auto size = static_cast<uint8_t>(8 >> index);
      if (name == names[index]) {
        return Expression{Expression::Kind::narrow, 0, size, false, {saved(slot)}};
      }
    }
  }
  return std::nullopt;
}

Expression instruction_pointer() { return saved(ip_slot); }
Expression return_value() { return saved(ax_slot); }
Expression return_address() { return {Expression::Kind::load_user, 0, 8, false, {saved(sp_slot)}}; }

Expression function_argument(uint32_t number, bool is_go) {
  return saved((is_go ? go_argument_slots : argument_slots).at(number - 1));
}

}  // namespace tracer::sessiond::kernel
