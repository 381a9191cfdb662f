#include "cli/client/client.h"
#include "cli/options/cpu_list.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/saved_sessions/session_loader.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/protocol/saved_sessions.h"

namespace tracer::cli {
namespace {

int start_daemon(const Arguments& arguments) {
  std::optional<cpu_set_t> cpus;
  if (arguments.has("cpus")) cpus = parse_cpu_list(arguments.value("cpus"), "--cpus");
  Client client = Client::starting_daemon();
  for (const int64_t process : {client.daemon().sessiond_pid, client.daemon().consumerd_pid}) {
    if (cpus) confine_process(static_cast<pid_t>(process), *cpus);
  }
  client.call(command::DaemonControl{command::DaemonControl::Action::keep});
  tell(fmt::format("The daemon is running as process {}.", client.daemon().sessiond_pid));

  const std::string saved = automatic_sessions_folder(client.instance());
  if (client.instance().run_folder != Instance::own().run_folder ||
      access(saved.c_str(), F_OK) != 0)
    return 0;
  return load_sessions(session_files(saved), {LoadOptions::IfPresent::skip, true}) ? 0 : 1;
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
  if (action != "start" && arguments.has("cpus")) fail_usage("--cpus goes with 'daemon start'");
  if (action == "status") {
    show_daemon(arguments.has("json"));
  } else if (action != "start" && action != "stop") {
    arguments.fail_missing("start, stop or status" +
                           (action.empty() ? "" : ", not " + in_quotes(action)));
  } else if (arguments.has("json")) {
    fail_usage("--json goes with 'daemon status'");
  } else if (action == "start") {
    return start_daemon(arguments);
  } else {
    stop_daemon();
  }
  return 0;
}

Command daemon_command() {
  return {
      .name = "daemon",
      .summary = "Start, stop or show the daemons",
      .usages = {"start [--cpus LIST]", "stop", "status [--json]"},
      .description =
          "'create' and 'record' start the daemons when they must. 'start' also loads and starts "
          "the saved sessions in auto/ that do not exist; see 'tracer help save'. 'stop' completes "
          "every session's trace, destroys the sessions, and returns when both daemons are gone. "
          "'status' exits with 1 if none runs.",
      .options = {{"cpus", 0, "LIST", "Keep both daemons on these CPUs, such as 0-1,4"},
                  json_option},
      .examples = {{"Get the daemons' process ids", "tracer daemon status --json"}},
      .run = control_daemon,
  };
}

const Listing daemon_listing(Topic::other, 1, daemon_command);

}  // namespace
}  // namespace tracer::cli
