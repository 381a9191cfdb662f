#include "cli/client/client.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

int start(const Arguments& arguments) {
  const command::Done done = send(command::Start{arguments.optional_operand()});
  confirm(done, done.changed ? "started" : "already started");
  return 0;
}

Command start_command() {
  return {
      .name = "start",
      .summary = "Start recording",
      .usages = {"[SESSION]"},
      .description =
          "Starts the named session, or the current one. A stopped session can be started again, "
          "and adds to the same trace.",
      .examples = {{"Start the current session", "tracer start"}},
      .run = start,
  };
}

const Listing start_listing(Topic::recording, 4, start_command);

}  // namespace
}  // namespace tracer::cli
