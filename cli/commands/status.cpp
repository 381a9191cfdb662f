#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"

namespace tracer::cli {
namespace {

int status(const Arguments& arguments) {
  const SessionStatus session = send(command::Status{arguments.optional_operand()});
  if (arguments.has("json")) {
    print_json(session);
  } else {
    print_session(session);
    print_warnings(session);
  }
  return 0;
}

Command status_command() {
  return {
      .name = "status",
      .summary = "Show a session's channels, rules and totals",
      .usages = {"[SESSION] [--json]"},
      .description =
          "Shows the named session, or the current one. While it runs, the totals leave out events "
          "that are still in the buffers.",
      .options = {json_option},
      .examples = {{"Show the current session", "tracer status"}},
      .run = status,
  };
}

const Listing status_listing(Topic::recording, 6, status_command);

}  // namespace
}  // namespace tracer::cli
