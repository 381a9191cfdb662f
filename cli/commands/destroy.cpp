#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"
#include "lib/base/error.h"

namespace tracer::cli {
namespace {

void report(const std::vector<SessionStatus>& sessions, bool as_json) {
  if (as_json) print_json(sessions);
  for (const SessionStatus& session : sessions) {
    if (session.active && as_json) print_warnings(session);
    if (session.active && !as_json) print_summary(session, stdout);
    confirm({.session = session.name}, "destroyed");
  }
}

// If one session cannot be destroyed, the others still are.
int destroy_all(bool as_json) {
  int status = 0;
  std::vector<SessionStatus> destroyed;
  if (auto client = Client::if_running()) {
    for (const SessionStatus& session : client->call(command::ListSessions{}).sessions) {
      try {
        destroyed.push_back(client->call(command::Destroy{session.name}));
      } catch (const Error& error) {
        print_error(error.what());
        status = 1;
      }
    }
  }
  if (destroyed.empty() && status == 0) tell("There are no sessions.");
  report(destroyed, as_json);
  return status;
}

int destroy(const Arguments& arguments) {
  const std::string name = arguments.operand_unless_all();
  if (arguments.has("all")) return destroy_all(arguments.has("json"));
  report({send(command::Destroy{name})}, arguments.has("json"));
  return 0;
}

Command destroy_command() {
  return {
      .name = "destroy",
      .summary = "End a session and keep its trace",
      .usages = {"[SESSION | --all] [--json]"},
      .description =
          "Destroys the named session, or the current one. A running session is stopped first, as "
          "by 'tracer stop'.",
      .options = {{"all", 'a', "", "Destroy all of your sessions"}, no_wait_option, json_option},
      .examples = {{"End the session named shop", "tracer destroy shop"}},
      .run = destroy,
  };
}

const Listing destroy_listing(Topic::recording, 8, destroy_command);

}  // namespace
}  // namespace tracer::cli
