#pragma once

// Reads a function's x86-64 code to find where it is left.

#include "sessiond/kernel/system/elf_file.h"

namespace tracer::sessiond::kernel {

struct FunctionExits {
  std::vector<uint64_t> returns;     // addresses of instructions
  std::vector<uint64_t> tail_calls;  // jumps to a function that then returns for this one
  std::string obstacle;              // if not empty, why there may be others
};

FunctionExits find_exits(const ElfFile& file, const ElfFile::Symbol& function);

bool is_go_function(const ElfFile& file, const ElfFile::Symbol& function);

// Where a call passes exactly once. A Go function starts over after its stack has grown.
uint64_t find_entry(const ElfFile& file, const ElfFile::Symbol& function);

}  // namespace tracer::sessiond::kernel
