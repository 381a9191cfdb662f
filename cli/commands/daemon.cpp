#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

void start_daemon() {
  const command::Daemon daemon =
      Client::starting_daemon().call(command::DaemonControl{command::DaemonControl::Action::keep});
  tell(fmt::format("The daemon is running as process {}.", daemon.sessiond_pid));
}

void stop_daemon() {
  auto client = Client::if_running();
  if (client) client->stop_daemon();
  tell(client ? "The daemon has stopped." : "No daemon is running.");
}

void show_daemon(bool as_json) {
  const auto client = Client::if_running();
  if (!client) fail("no daemon is running; 'tracer daemon start' starts one");
  const command::Daemon& daemon = client->daemon();
  if (as_json) {
    print_json(daemon);
    return;
  }
  print("The daemon is running, version {}, with {} and {}.", daemon.version,
        counted(daemon.sessions, "session"), counted(daemon.applications, "application"));
  print("  Session daemon: process {}", daemon.sessiond_pid);
  print("  Consumer daemon: process {}", daemon.consumerd_pid);
  print("  Sockets and log: {}", client->instance().run_folder);
}

int control_daemon(const Arguments& arguments) {
  const std::string action = arguments.optional_operand();
  if (action == "status") {
    show_daemon(arguments.has("json"));
  } else if (action != "start" && action != "stop") {
    arguments.fail_missing("start, stop or status" +
                           (action.empty() ? "" : ", not " + in_quotes(action)));
  } else if (arguments.has("json")) {
    fail_usage("--json goes with 'daemon status'");
  } else if (action == "start") {
    start_daemon();
  } else {
    stop_daemon();
  }
  return 0;
}

Command daemon_command() {
  return {
      .name = "daemon",
      .summary = "Start, stop or show the daemons",
      .usages = {"start", "stop", "status [--json]"},
      .description =
          "'create' and 'record' start the daemons when they must. 'stop' completes every "
          "session's trace, destroys the sessions, and returns when both daemons are gone. "
          "'status' exits with 1 if none runs.",
      .options = {json_option},
      .examples = {{"Get the daemons' process ids", "tracer daemon status --json"}},
      .run = control_daemon,
  };
}

const Listing daemon_listing(Topic::other, 1, daemon_command);

}  // namespace
}  // namespace tracer::cli
