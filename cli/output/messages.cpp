#include "cli/output/messages.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

bool& quiet_setting() {
  static bool quiet = false;
  return quiet;
}

// Indented further lines show a filter, and the place of its mistake.
void write_message(std::string_view message) {
  for (size_t end = 0; (end = message.find("\n  ")) != std::string_view::npos;) {
    write_line(stderr, message.substr(0, end));
    message.remove_prefix(end + 1);
  }
  write_line(stderr, message);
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
  if (!is_quiet()) write_message(message);
}

void warn(std::string_view message) { tell(fmt::format("Warning: {}", message)); }

void print_notes(const command::Done& done) {
  for (const std::string& note : done.notes) tell("Note: " + note);
}

void confirm(const command::Done& done, std::string_view what) {
  tell(fmt::format("Session {}: {}.", done.session, what));
  print_notes(done);
}

void print_error(std::string_view message) { write_message(fmt::format("tracer: {}", message)); }

void flush_results() {
  if ((fflush(stdout) != 0 || ferror(stdout) != 0) && errno != EPIPE) {
    fail_errno("cannot write to standard output");
  }
}

}  // namespace tracer::cli
