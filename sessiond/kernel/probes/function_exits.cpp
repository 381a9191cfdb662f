#include "sessiond/kernel/probes/function_exits.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/units.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr uint64_t max_code_size = 4 * mebibyte;

struct Instruction {
  [[nodiscard]] bool is_jump() const {
    return decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
           decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
  }
  [[nodiscard]] uint64_t end() const { return address + decoded.length; }

  uint64_t address = 0;
  ZydisDecodedInstruction decoded{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
};

// Calls `visit` for each in turn, until it returns false.
template <typename Visit>
void decode(const ElfFile& file, uint64_t start, uint64_t size, Visit visit) {
  if (size > max_code_size) fail("it has over {} of code", format_size(max_code_size));
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const std::string code = file.read(start, size);
  for (Instruction next{start}; next.address < start + size; next.address = next.end()) {
    const uint64_t offset = next.address - start;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, &code[offset], size - offset, &next.decoded,
                                           next.operands.data())))
      fail("the bytes at {:#x} are no instruction", next.address);
    if (!visit(next)) return;
  }
}

// What the file's unwinding tables say of its code.
class Frames {
 public:
  explicit Frames(const ElfFile& file)
      : file_(file), tables_(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end) {}

  // Whether more than the return address is known to be on the stack. A jump from there, or to
  // there, is no call.
  [[nodiscard]] bool has_frame_at(uint64_t address) const {
    constexpr Dwarf_Word stack_pointer = 7;
    Dwarf_Frame* found = nullptr;
    if (!tables_ || dwarf_cfi_addrframe(tables_.get(), address, &found) != 0) return false;
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> frame(found, free);
    Dwarf_Op* rule = nullptr;
    size_t steps = 0;
    return dwarf_frame_cfa(found, &rule, &steps) == 0 && steps == 1 && rule->atom == DW_OP_bregx &&
           (rule->number != stack_pointer || rule->number2 != sizeof address);
  }

  // The start and the size of the piece of code around the address, with the padding after it.
  [[nodiscard]] std::pair<uint64_t, uint64_t> piece_at(uint64_t address) const {
    // The only form that linkers write: a header, a count, and sorted pairs of 32-bit offsets.
    constexpr std::string_view usual_form = "\x01\x1b\x03\x3b";
    constexpr uint64_t header_size = 12;
    const std::optional<uint64_t> table = file_.section_address(".eh_frame_hdr");
    const std::string header = table ? file_.read(*table, header_size) : "";
    if (!header.starts_with(usual_form)) fail("the file does not say where its code ends");
    const auto start_of = [&](uint64_t index) {
      return *table +
             load_unaligned<int32_t>(file_.read(*table + header_size + 8 * index, 4).data());
    };
    const auto count = load_unaligned<uint32_t>(&header[8]);
    uint64_t after = count;
    for (uint64_t low = 0; low < after;) {
      const uint64_t middle = (low + after) / 2;
      if (start_of(middle) <= address) {
        low = middle + 1;
      } else {
        after = middle;
      }
    }
    if (after == 0 || after == count) fail("the file does not say where its code ends");
    return {start_of(after - 1), start_of(after) - start_of(after - 1)};
  }

 private:
  const ElfFile& file_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> tables_;
};

// A compiler moves rare paths into pieces of their own, NAME.cold, which may return too.
class ExitFinder {
 public:
  ExitFinder(const ElfFile& file, const ElfFile::Symbol& function)
      : file_(file), frames_(file), is_go_(is_go_function(file, function)) {
    if (function.size == 0) fail("its symbol has no size");
    add_piece(function.address, function.size);
    for (const ElfFile::Symbol& other : file.symbols()) {
      if (other.name.starts_with(function.name + ".cold")) add_piece(other.address, other.size);
    }
  }

  FunctionExits find() {
    while (!unread_.empty()) {
      const uint64_t start = unread_.extract(unread_.begin()).value();
      decode(file_, start, pieces_.at(start), [this](const Instruction& instruction) {
        take(instruction);
        return true;
      });
    }
    return exits_;
  }

 private:
  void add_piece(uint64_t start, uint64_t size) {
    if (pieces_.emplace(start, size).second) unread_.insert(start);
  }

  [[nodiscard]] bool is_inside(uint64_t address) const {
    return std::ranges::any_of(
        pieces_, [&](const auto& piece) { return address - piece.first < piece.second; });
  }

  // A switch adds its table's address to an entry, and jumps there. Go's tables hold addresses.
  [[nodiscard]] bool is_switch(const ZydisDecodedOperand& target) const {
    return target.type == ZYDIS_OPERAND_TYPE_REGISTER
               ? target.reg.value == latest_sum_
               : is_go_ && target.mem.index != ZYDIS_REGISTER_NONE;
  }

  void take_jump(const Instruction& jump) {
    const ZydisDecodedOperand& target = jump.operands[0];
    if (target.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      const uint64_t address = jump.end() + target.imm.value.s;
      if (is_inside(address)) return;
      if (frames_.has_frame_at(jump.address)) {
        const auto [start, size] = frames_.piece_at(address);
        return add_piece(start, size);
      }
      if (jump.decoded.meta.category == ZYDIS_CATEGORY_COND_BR)
        fail("it may leave by the conditional jump at {:#x}", jump.address);
    } else if (is_switch(target) || frames_.has_frame_at(jump.address)) {
      return;
    } else if (target.type != ZYDIS_OPERAND_TYPE_MEMORY || target.mem.base != ZYDIS_REGISTER_RIP) {
      fail("it may leave by the indirect jump at {:#x}", jump.address);
    }
    exits_.tail_calls.push_back(jump.address);
  }

  void take(const Instruction& instruction) {
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET) {
      exits_.returns.push_back(instruction.address);
    } else if (instruction.is_jump() && instruction.decoded.operand_count_visible != 0 &&
               instruction.decoded.mnemonic != ZYDIS_MNEMONIC_XABORT) {
      take_jump(instruction);
    }
    const bool is_sum = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
                        instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        instruction.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    latest_sum_ = is_sum ? instruction.operands[0].reg.value : ZYDIS_REGISTER_NONE;
  }

  const ElfFile& file_;
  Frames frames_;
  bool is_go_;
  std::map<uint64_t, uint64_t> pieces_;  // their sizes, by start
  std::set<uint64_t> unread_;
  ZydisRegister latest_sum_ = ZYDIS_REGISTER_NONE;
  FunctionExits exits_;
};

}  // namespace

FunctionExits find_exits(const ElfFile& file, const ElfFile::Symbol& function) try {
  return ExitFinder(file, function).find();
} catch (const Error& error) {
  return {{}, {}, error.what()};
}

// Its name has its package before a dot. A Go program may also hold C code.
bool is_go_function(const ElfFile& file, const ElfFile::Symbol& function) {
  return function.name.find('.') != std::string::npos && file.section_address(".go.buildinfo");
}

uint64_t find_entry(const ElfFile& file, const ElfFile::Symbol& function) {
  uint64_t entry = function.address;
  if (!is_go_function(file, function)) return entry;
  // The check compares the stack pointer with a limit that r14 leads to, and then jumps.
  bool has_compared = false;
  decode(file, function.address, function.size, [&](const Instruction& instruction) {
    if (has_compared && instruction.is_jump()) entry = instruction.end();
    const ZydisDecodedOperand& right = instruction.operands[1];
    has_compared = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
                   right.type == ZYDIS_OPERAND_TYPE_MEMORY && right.mem.base == ZYDIS_REGISTER_R14;
    constexpr uint64_t max_check_size = 32;
    return entry == function.address && instruction.end() < function.address + max_check_size;
  });
  return entry;
}

}  // namespace tracer::sessiond::kernel
