#include "lib/base/log.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer {

void log_line(std::string_view text) {
  // Other users can cause lines, so the file must not grow without bound.
  struct stat file {};
  if (fstat(STDERR_FILENO, &file) == 0 && static_cast<uint64_t>(file.st_size) > 4 * mebibyte &&
      ftruncate(STDERR_FILENO, 0) != 0) {
    return;
  }
  const std::string line = fmt::format("{} {}: {}\n", format_date("%F %T"),
                                       program_invocation_short_name, printable(text));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace tracer
