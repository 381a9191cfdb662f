#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/fd.h"

namespace tracer {

std::optional<std::string> read_file(const std::string& path);

// Writes all of `bytes` at `offset`, or returns false with errno set.
bool write_at(int fd, std::string_view bytes, uint64_t offset);

Fd duplicate(int fd);

// A file in memory that cannot shrink, which would be a SIGBUS for everyone who maps it. Empty on
// failure, with errno set.
Fd create_sealed_memory(const std::string& name, uint64_t size);

// It never blocks.
Fd create_eventfd();

// Where a program that is installed beside the running one lies.
std::string sibling_program(std::string_view name);

}  // namespace tracer
