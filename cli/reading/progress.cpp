#include "cli/reading/progress.h"

#include <unistd.h>

#include <utility>

#include "cli/output/messages.h"
#include "lib/base/time.h"

namespace tracer::cli {
namespace {

bool progress_is_on_screen = false;

}  // namespace

Progress::Progress(std::string_view work, bool is_wanted)
    : work_(work),
      is_shown_(is_wanted && !is_quiet() && isatty(STDERR_FILENO) != 0),
      next_ns_(monotonic_ns() + 200 * millisecond) {}

void Progress::show(const ctf::Reader& reader, int pass, int passes) {
  if (!is_shown_ || monotonic_ns() < next_ns_) return;
  next_ns_ = monotonic_ns() + 100 * millisecond;
  progress_is_on_screen = true;
  static_cast<void>(
      fputs(fmt::format("\r{}: {:.0f}%", work_, 100 * (pass + reader.progress()) / passes).c_str(),
            stderr));
}

void Progress::erase() {
  if (std::exchange(progress_is_on_screen, false)) static_cast<void>(fputs("\r\x1b[K", stderr));
}

}  // namespace tracer::cli
