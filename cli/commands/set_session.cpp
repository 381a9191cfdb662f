#include "cli/client/client.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

int set_session(const Arguments& arguments) {
  const std::string name = arguments.optional_operand();
  if (name.empty()) arguments.fail_missing("a session's name");
  confirm(send(command::SetSession{name}), "now the current session");
  return 0;
}

Command set_session_command() {
  return {
      .name = "set-session",
      .summary = "Choose the current session",
      .usages = {"SESSION"},
      .description =
          "A command that names no session acts on the current one. Each user has their own.",
      .examples = {{"Go back to the session named shop", "tracer set-session shop"}},
      .run = set_session,
  };
}

const Listing set_session_listing(Topic::tuning, 8, set_session_command);

}  // namespace
}  // namespace tracer::cli
