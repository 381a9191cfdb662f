#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"

namespace tracer::cli {
namespace {

int rotate(const Arguments& arguments) {
  print_archive(send(command::Rotate{arguments.optional_operand()}), "Chunk",
                arguments.has("json"));
  return 0;
}

Command rotate_command() {
  return {
      .name = "rotate",
      .summary = "Archive what has been recorded so far",
      .usages = {"[SESSION] [--json]"},
      .description =
          "Completes the current chunk of the trace, moves it into the output's folder 'archives', "
          "and goes on in a new one. A chunk is a whole trace, to read, move or delete.",
      .options = {no_wait_option, json_option},
      .examples = {{"Archive the current session's chunk", "tracer rotate"}},
      .run = rotate,
  };
}

const Listing rotate_listing(Topic::production, 2, rotate_command);

}  // namespace
}  // namespace tracer::cli
