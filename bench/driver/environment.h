#pragma once

#include <sched.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

namespace tracer::bench {

using test::Arguments;
using test::Command;
using test::Process;

// What a benchmark runs in: a scratch home for both tracers, and copies of the programs. All runs
// as an ordinary user, whose daemons see only the processes that are started here.
class Environment {
 public:
  Environment();

  [[nodiscard]] std::string path(std::string_view name) const;
  [[nodiscard]] std::string tool(std::string_view name) const;
  [[nodiscard]] std::string workload(std::string_view name) const;
  [[nodiscard]] Command command(Arguments arguments) const;

  // Writes a file with plain write(), removes it and returns the seconds that writing took. This
  // also warms the file system: a virtual machine may fill fresh memory far slower than reused.
  double write_and_remove(uint64_t bytes) const;

 private:
  test::ScratchFolder scratch_;
};

// While it lives, what is started keeps off the CPU that a single writer takes.
class AwayFromWriter {
 public:
  AwayFromWriter();
  AwayFromWriter(const AwayFromWriter&) = delete;
  AwayFromWriter& operator=(const AwayFromWriter&) = delete;
  ~AwayFromWriter();

 private:
  cpu_set_t before_{};
};

}  // namespace tracer::bench
