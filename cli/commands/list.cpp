#include <set>

#include "cli/client/client.h"
#include "cli/options/log_level.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

void list_sessions(const Arguments& arguments) {
  command::Sessions found;
  if (auto client = Client::if_running()) found = client->call(command::ListSessions{});
  if (arguments.has("json")) {
    print_json(found);
    return;
  }
  if (found.sessions.empty()) tell("There are no sessions.");
  for (const SessionStatus& session : found.sessions) {
    print("{} [{}{}] {}", session.name, session.active ? "active" : "inactive",
          session.name == found.current ? ", current" : "",
          session.output.empty() ? "(no output)" : session.output);
  }
}

void list_applications(const Arguments& arguments) {
  const command::Applications found = Client::starting_daemon().call(command::ListApplications{});
  if (arguments.has("json")) {
    print_json(found);
    return;
  }
  if (found.applications.empty()) tell("No instrumented application is running.");
  for (const ApplicationInfo& application : found.applications) {
    print("{} (pid {}, user {})", application.name, application.pid, application.uid);
    for (const EventInfo& event : application.events) {
      print("  {} [{}]", event.name, log_level_name(event.level));
      if (!arguments.has("fields")) continue;
      for (const FieldInfo& field : event.fields) print("    {}: {}", field.name, field.type);
    }
  }
}

void list_kernel_events(const Arguments& arguments) {
  arguments.forbid_together("userspace", "kernel");
  const command::KernelEvents found =
      Client::starting_daemon().call(command::ListKernelEvents{arguments.has("syscall")});
  if (arguments.has("json")) {
    print_json(found);
    return;
  }
  for (const EventInfo& event : found.events) {
    std::vector<std::string> fields;
    fields.reserve(event.fields.size());
    for (const FieldInfo& field : event.fields) fields.push_back(field.name + ": " + field.type);
    print("{} ({})", event.name, join(fields, ", "));
  }
}

void keep_chosen_channels(SessionStatus& session, const Arguments& arguments) {
  const std::string name = arguments.value("channel");
  const bool any_domain = !arguments.has("userspace") && !arguments.has("kernel");
  std::erase_if(session.channels, [&](const ChannelStatus& channel) {
    return (!name.empty() && channel.spec.name != name) ||
           (!any_domain && !arguments.has(domain_name(channel.spec.domain)));
  });
  if (!name.empty() && session.channels.empty()) {
    fail("session {} has no channel {}", in_quotes(session.name), in_quotes(name));
  }
}

void list_domains(const SessionStatus& session, bool as_json) {
  std::set<std::string> domains;
  for (const ChannelStatus& channel : session.channels)
    domains.emplace(domain_name(channel.spec.domain));
  if (as_json) {
    print_json("domains", {domains.begin(), domains.end()});
  } else {
    for (const std::string& domain : domains) print("{}", domain);
  }
}

void show_session(const std::string& name, const Arguments& arguments) {
  SessionStatus session = send(command::Status{name});
  keep_chosen_channels(session, arguments);
  if (arguments.has("domain")) {
    list_domains(session, arguments.has("json"));
  } else if (arguments.has("json")) {
    print_json(session);
  } else {
    print_session(session);
  }
}

int list(const Arguments& arguments) {
  const std::string session = arguments.optional_operand();
  const bool has_domain = arguments.has("userspace") || arguments.has("kernel");
  if (arguments.has("fields") && (!session.empty() || !has_domain)) {
    fail_usage("--fields goes with -u or -k and no session");
  }
  if (arguments.has("syscall") && (!session.empty() || !arguments.has("kernel"))) {
    fail_usage("--syscall goes with -k and no session");
  }
  if (!session.empty()) {
    show_session(session, arguments);
  } else if (arguments.has("channel") || arguments.has("domain")) {
    arguments.fail_missing("a session's name with --channel or --domain");
  } else if (arguments.has("kernel")) {
    list_kernel_events(arguments);
  } else if (arguments.has("userspace")) {
    list_applications(arguments);
  } else {
    list_sessions(arguments);
  }
  return 0;
}

Command list_command() {
  return {
      .name = "list",
      .summary = "List sessions, or the events that applications and the kernel offer",
      .usages = {"[--json]", "-u [--fields] [--json]", "-k [--syscall] [--json]",
                 "SESSION [-u] [-k] [-c CHANNEL | --domain] [--json]"},
      .description =
          "Alone, lists your sessions. With -u, lists the instrumented applications that are "
          "running and their events. With -k, lists the kernel's tracepoints and their fields. "
          "With a session's name, shows that session.",
      .options = {{"userspace", 'u', "", "Application events, or a session's application channels"},
                  {"kernel", 'k', "", "Kernel events, or a session's kernel channels"},
                  {"syscall", 0, "", "With -k, the system calls and their arguments"},
                  {"fields", 'f', "", "With -u, also each event's fields"},
                  {"channel", 'c', "CHANNEL", "Only this channel of the session"},
                  {"domain", 'd', "", "Only the domains in which the session has channels"},
                  json_option},
      .refused = refused_domains(),
      .examples = {{"See what can be recorded", "tracer list -u --fields"},
                   {"Find the scheduler's events", "tracer list -k | grep ^sched_"}},
      .run = list,
  };
}

const Listing list_listing(Topic::recording, 7, list_command);

}  // namespace
}  // namespace tracer::cli
