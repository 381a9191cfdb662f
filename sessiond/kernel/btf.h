#pragma once

#include <string_view>

#include "sessiond/kernel/event.h"

namespace tracer::sessiond::kernel {

// The running kernel's description of its own types.
class Btf {
 public:
  Btf();
  Btf(const Btf&) = delete;
  Btf& operator=(const Btf&) = delete;
  ~Btf();

  // Follows a C path, such as "thread_info.status" or "real_parent->tgid", from the address of a
  // struct `type`. A path that ends at an integer or a pointer gives its value, as a chain of plain
  // loads; one that ends at an array or a structure gives its address. Throws if there is no such
  // member.
  [[nodiscard]] Expression member(const Expression& address, std::string_view type,
                                  std::string_view path) const;

  [[nodiscard]] bool has_member(std::string_view type, std::string_view path) const;

  // Throws if the kernel has no such tracepoint of its own.
  [[nodiscard]] RawTracepoint raw_tracepoint(std::string_view name) const;
};

}  // namespace tracer::sessiond::kernel
