#include "cli/output.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

bool& quiet_setting() {
  static bool quiet = false;
  return quiet;
}

}  // namespace

void set_quiet(bool quiet) { quiet_setting() = quiet; }

bool is_quiet() { return quiet_setting(); }

void write_line(FILE* stream, std::string_view line) {
  // Keeps results and messages in order when both go to one file. Errors stay on the stream.
  if (stream != stdout) static_cast<void>(fflush(stdout));
  static_cast<void>(fputs((printable(line) + '\n').c_str(), stream));
}

void tell(std::string_view message) {
  if (!is_quiet()) write_line(stderr, message);
}

void warn(std::string_view message) { tell(fmt::format("Warning: {}", message)); }

void print_notes(const command::Done& done) {
  for (const std::string& note : done.notes) tell("Note: " + note);
}

void confirm(const command::Done& done, std::string_view what) {
  tell(fmt::format("Session {}: {}.", done.session, what));
  print_notes(done);
}

void print_error(std::string_view message) {
  write_line(stderr, fmt::format("tracer: {}", message));
}

void flush_results() {
  if ((fflush(stdout) != 0 || ferror(stdout) != 0) && errno != EPIPE) {
    fail_errno("cannot write to standard output");
  }
}

}  // namespace tracer::cli
