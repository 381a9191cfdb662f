#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"

namespace tracer::cli {
namespace {

int stop(const Arguments& arguments) {
  const SessionStatus session = send(command::Stop{arguments.optional_operand()});
  if (arguments.has("json")) {
    print_json(session);
    print_warnings(session);
  } else {
    print_summary(session, stdout);
  }
  return 0;
}

Command stop_command() {
  return {
      .name = "stop",
      .summary = "Stop recording and complete the trace on disk",
      .usages = {"[SESSION] [--json]"},
      .description =
          "Stops the named session, or the current one. Says how much was written and lost, and "
          "names each rule that matched nothing.",
      .options = {no_wait_option, json_option},
      .examples = {{"Stop the current session and read its trace", "tracer stop && tracer view"}},
      .run = stop,
  };
}

const Listing stop_listing(Topic::recording, 5, stop_command);

}  // namespace
}  // namespace tracer::cli
