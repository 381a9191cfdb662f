#pragma once

// The control device without the daemon.

#include <tracer/abi/module.h>

#include <string_view>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"

namespace tracer::test {

using Recipe = std::vector<tracer_step>;
using SyscallTable = std::vector<tracer_syscall_row>;

// The ioctl's result, or minus its errno.
int control(const Fd& descriptor, unsigned long code, uint64_t number = 0);
int control(const Fd& descriptor, unsigned long code, const void* request);

uint64_t address_of(const void* object);
Fd open_session();
tracer_new_channel small_channel();
tracer_step step(tracer_operation operation, int64_t number = 0, uint8_t size = 0);
// The request points into the recipe.
tracer_attach attachment(const Recipe& recipe, std::string_view name = "sched_switch");
SyscallTable table_of(const tracer_syscall_row& every_row);

// A session with one small channel, mapped and active.
struct RawChannel {
  RawChannel();

  // Attaches and enables, or throws.
  void start(tracer_attach request) const;
  void start_syscalls() const;
  [[nodiscard]] tracer_kernel_control& ring(uint32_t cpu) const;
  [[nodiscard]] uint64_t bytes_reserved() const;

  tracer_ring_geometry geometry = small_channel().geometry;
  size_t stride;
  Fd session;
  Fd channel;
  SharedMapping mapping;
};

}  // namespace tracer::test
