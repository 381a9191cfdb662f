#include "bench/driver/environment.h"

#include <fcntl.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/units.h"

namespace tracer::bench {

Environment::Environment() {
  for (const char* folder : {"bin", "lib", "bench/workloads"}) {
    scratch_.copy_programs(TRACER_BUILD_FOLDER, folder);
  }
  std::filesystem::create_directory(path(""));
  if (chown(path("").c_str(), test::ordinary_user(), static_cast<gid_t>(-1)) != 0) {
    fail_errno("cannot give away {}", path(""));
  }
}

std::string Environment::path(std::string_view name) const {
  return scratch_.path() / "home" / name;
}

std::string Environment::tool(std::string_view name) const {
  return scratch_.path() / "bin" / name;
}

std::string Environment::workload(std::string_view name) const {
  return scratch_.path() / "bench/workloads" / name;
}

Command Environment::command(Arguments arguments) const {
  const std::string home = scratch_.path() / "home";
  return {.arguments = std::move(arguments),
          .environment = {{"HOME", home},
                          {"TRACER_HOME", home},
                          {"LTTNG_HOME", home},
                          {"TRACER_DISABLE", std::nullopt},
                          {"LC_ALL", "C"}},
          .user = test::ordinary_user(),
          .folder = home};
}

double Environment::write_and_remove(uint64_t bytes) const {
  const Fd file(open(path("").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (!file) fail_errno("cannot make a file in {}", path(""));
  const std::string block(4 * mebibyte, 'x');
  const uint64_t start = monotonic_ns();
  for (uint64_t offset = 0; offset < bytes; offset += block.size()) {
    if (!write_at(file.get(), std::string_view(block).substr(0, bytes - offset), offset)) {
      fail_errno("cannot write {} in {}", format_size(bytes), path(""));
    }
  }
  return static_cast<double>(monotonic_ns() - start) / second;
}

AwayFromWriter::AwayFromWriter() {
  sched_getaffinity(0, sizeof before_, &before_);
  if (CPU_COUNT(&before_) < 2) fail("the benchmarks need two CPUs");
  cpu_set_t others = before_;
  int last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &others)) --last;
  CPU_CLR(last, &others);
  sched_setaffinity(0, sizeof others, &others);
}

AwayFromWriter::~AwayFromWriter() { sched_setaffinity(0, sizeof before_, &before_); }

}  // namespace tracer::bench
