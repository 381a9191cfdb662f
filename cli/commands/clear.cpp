#include "cli/client/client.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"

namespace tracer::cli {
namespace {

int clear_all() {
  std::optional<Client> client = Client::if_running();
  const command::Sessions all =
      client ? client->call(command::ListSessions{}) : command::Sessions();
  if (all.sessions.empty()) tell("There are no sessions.");
  size_t failures = 0;
  for (const SessionStatus& session : all.sessions) {
    try {
      confirm(client->call(command::Clear{session.name}), "cleared");
    } catch (const Error& error) {
      print_error(error.what());
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}

int clear(const Arguments& arguments) {
  const std::string name = arguments.operand_unless_all();
  if (arguments.has("all")) return clear_all();
  confirm(send(command::Clear{name}), "cleared");
  return 0;
}

Command clear_command() {
  return {
      .name = "clear",
      .summary = "Delete what a session has recorded",
      .usages = {"[SESSION | --all]"},
      .description =
          "Empties the buffers and the trace on disk, and sets the totals and aggregates to 0. "
          "Archived chunks "
          "and snapshots stay. A running session goes on.",
      .options = {{"all", 'a', "", "Clear all of your sessions"}},
      .examples = {{"Forget the warm-up", "tracer clear"}},
      .run = clear,
  };
}

const Listing clear_listing(Topic::production, 5, clear_command);

}  // namespace
}  // namespace tracer::cli
