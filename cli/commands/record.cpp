#include <algorithm>
#include <filesystem>

#include "cli/catalog.h"
#include "cli/channel_options.h"
#include "cli/client.h"
#include "cli/json_output.h"
#include "cli/kernel_options.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/rule_options.h"
#include "cli/session_report.h"
#include "cli/shared_options.h"
#include "cli/traced_command.h"
#include "cli/variable_options.h"
#include "lib/analysis/kinds/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

namespace fs = std::filesystem;

// What to record in one domain.
struct DomainPlan {
  ChannelSpec channel;
  std::vector<RuleSpec> rules;
  std::vector<std::string> contexts;
  Backend backend = Backend::automatic;
};

// Each context goes to the domains that have it.
void add_context(const std::string& context, std::vector<DomainPlan>& plans) {
  std::vector<std::string> known;
  for (DomainPlan& plan : plans) {
    const std::vector<std::string> names = context_names(plan.channel.domain);
    if (std::ranges::count(names, context) > std::ranges::count(plan.contexts, context))
      plan.contexts.push_back(context);
    known = std::move(known) + names;
  }
  if (std::ranges::count(known, context) != 0) return;
  const auto nearest = nearest_name(context, known);
  fail_usage("there is no context {} for these events; {}", in_quotes(context),
             nearest ? fmt::format("did you mean {}?", in_quotes(*nearest))
                     : "'tracer add-context --list [-k]' names them");
}

analysis::Profile read_profile(const Arguments& arguments) {
  analysis::Profile profile;
  for (const std::string& name : arguments.list("profile")) {
    if (name != "all") {
      profile.add(analysis::find_kind(name, "--profile"));
      continue;
    }
    for (const analysis::Kind& kind : analysis::all_kinds()) profile.add(kind);
  }
  return profile;
}

// The command line's filters and exclusions are not for these, since an analysis needs them whole.
std::vector<RuleSpec> whole_rules(Domain domain, const std::vector<std::string>& patterns,
                                  RuleKind kind = RuleKind::tracepoint) {
  std::vector<RuleSpec> rules;
  rules.reserve(patterns.size());
  for (const std::string& pattern : patterns)
    rules.push_back({.domain = domain, .pattern = pattern, .kind = kind});
  return rules;
}

// Adds what the rules do not already name.
void add_rules(std::vector<RuleSpec>& rules, const std::vector<RuleSpec>& more) {
  for (const RuleSpec& rule : more) {
    if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
  }
}

void add_profile(const analysis::Profile& profile, std::vector<RuleSpec>& rules) {
  constexpr uint64_t samples_a_second = 997;  // a prime keeps out of step with periodic work
  add_rules(rules, whole_rules(Domain::kernel, profile.tracepoints) +
                       whole_rules(Domain::kernel, profile.syscalls, RuleKind::syscall));
  if (profile.samples && std::ranges::count(rules, RuleKind::sample, &RuleSpec::kind) == 0)
    rules.push_back(sampling_rule(samples_a_second, rules));
}

std::vector<DomainPlan> read_plans(const Arguments& arguments) {
  std::vector<DomainPlan> plans;
  std::vector<RuleSpec> kernel_rules =
      read_rules(arguments, Domain::kernel, arguments.list("kernel")) +
      read_rules(arguments, Domain::kernel, arguments.list("syscall"), RuleKind::syscall) +
      read_probes(arguments);
  for (RuleSpec& rule : kernel_rules) rule.filter = arguments.value("filter");
  std::vector<std::string> patterns = arguments.list("userspace");
  if (arguments.has("profile") && arguments.has("filter") && kernel_rules.empty() &&
      patterns.empty())
    fail_usage("--filter goes with -u, -k or --syscall; a profile's events are recorded whole");
  const analysis::Profile profile = read_profile(arguments);
  add_profile(profile, kernel_rules);
  // Only a recording of applications lists their libraries, which give the samples their names.
  const bool has_user_events =
      !patterns.empty() || !profile.applications.empty() || profile.samples;
  if (kernel_rules.empty()) {
    forbid_kernel_options(arguments, "kernel events; add -k, --syscall or a probe");
    if (patterns.empty()) patterns.emplace_back("*");
  } else {
    ChannelSpec channel = read_channel(arguments, Domain::kernel);
    if (has_user_events) {  // these then go with the applications
      channel.per_process = false;
      channel.blocking_timeout_ns = 0;
    }
    plans.push_back({channel, kernel_rules, profile.kernel_contexts, read_backend(arguments)});
  }
  if (!patterns.empty()) {
    plans.push_back(
        {read_channel(arguments, Domain::user), read_rules(arguments, Domain::user, patterns), {}});
  } else if (arguments.has("loglevel") || arguments.has("loglevel-only")) {
    fail_usage("--loglevel goes with -u; the kernel's events have no level");
  } else if (arguments.has("exclude") && !arguments.has("kernel") && !arguments.has("syscall")) {
    fail_usage("--exclude goes with -u, -k or --syscall");
  }
  if (has_user_events && patterns.empty()) {
    plans.push_back({read_channel(arguments, Domain::user),
                     whole_rules(Domain::user, profile.applications),
                     {}});
  }
  if (has_user_events && arguments.has("profile")) plans.back().contexts = {"vtid"};
  for (const std::string& context : arguments.list("context")) add_context(context, plans);
  return plans;
}

command::SetVariables read_variables(const Arguments& arguments) {
  command::SetVariables request{{}, {}, read_variable_writers(arguments)};
  for (const std::string& setting : arguments.list("set")) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) fail_usage("--set: {} is not NAME=VALUE", in_quotes(setting));
    request.values.push_back(read_variable(setting.substr(0, equals), setting.substr(equals + 1)));
  }
  return request;
}

// The session of one `record`. Abandoning it also removes all that it put on disk.
class Recording {
 public:
  Recording(const std::string& output, pid_t command_pid) : client_(Client::starting_daemon()) {
    const std::string& traces_folder = client_.instance().traces_folder;
    // Of the default place only the session's own folder is ours: others may be about to use it.
    kept_folder_ = output.empty() ? traces_folder : output;
    while (!output.empty() && access(kept_folder_.c_str(), F_OK) != 0 &&
           kept_folder_.has_relative_path()) {
      kept_folder_ = kept_folder_.parent_path();
    }
    session_ = client_.call(command::Create{.output = output,
                                            .traces_folder = traces_folder,
                                            .for_descendants = true,
                                            .command_pid = command_pid});
  }

  void start(const std::vector<DomainPlan>& plans, command::SetVariables variables) {
    const std::string& name = session_.name;
    variables.session = name;
    if (!variables.values.empty() || !variables.writers.empty()) apply(variables);
    for (const auto& [channel, rules, contexts, backend] : plans) {
      apply(command::EnableChannel{name, {channel}, true});
      if (!contexts.empty())
        apply(command::AddContext{name, channel.name, channel.domain, contexts});
      if (!rules.empty()) apply(command::EnableRules{name, channel.name, rules, backend});
    }
    apply(command::Start{name});
  }

  SessionStatus finish() { return client_.call(command::Destroy{session_.name}); }

  void abandon() {
    finish();
    std::error_code error;
    fs::path folder = session_.output;
    // The daemon would have refused a folder that already held these.
    for (const char* domain : {"ust", "kernel"}) fs::remove_all(folder / domain, error);
    while (folder != kept_folder_ && rmdir(folder.c_str()) == 0) folder = folder.parent_path();
  }

 private:
  template <typename Request>
  void apply(const Request& request) {
    print_notes(client_.call(request));
  }

  Client client_;
  fs::path kept_folder_;  // the deepest part of the output that was there before
  SessionStatus session_;
};

// Most programs have no events of their own, and of the kinds only one depends on them.
void drop_warnings_of_profile(const Arguments& arguments, SessionStatus& session) {
  if (arguments.has("userspace") || std::ranges::count(arguments.list("profile"), "spans") != 0)
    return;
  for (const std::string& pattern : read_profile(arguments).applications) {
    std::erase_if(session.warnings, [&](const std::string& warning) {
      return warning.starts_with(
          fmt::format("rule {} matched nothing: no application", in_quotes(pattern)));
    });
  }
}

int report_exec_error(const std::string& program, int error) {
  constexpr int not_executable = 126;
  constexpr int not_found = 127;
  print_error(SystemError("cannot run " + in_quotes(program), error).what());
  return error == ENOENT ? not_found : not_executable;
}

int record(const Arguments& arguments) {
  if (arguments.operands().empty()) arguments.fail_missing("a command to run");
  const std::vector<DomainPlan> plans = read_plans(arguments);
  const command::SetVariables variables = read_variables(arguments);

  TracedCommand traced(arguments.operands());
  Recording recording(absolute_path(arguments.value("output")),
                      arguments.has("system-wide") ? 0 : traced.pid());
  int exec_error = 0;
  try {
    recording.start(plans, variables);
    exec_error = traced.release();
  } catch (const Error&) {
    recording.abandon();
    throw;
  }
  const int status = traced.wait();
  if (exec_error != 0) {
    recording.abandon();
    return report_exec_error(arguments.operands().front(), exec_error);
  }

  try {
    SessionStatus session = recording.finish();
    drop_warnings_of_profile(arguments, session);
    if (arguments.has("json")) {
      print_json(session, stderr);
    } else {
      print_summary(session, stderr);
    }
  } catch (const Error& error) {
    print_error(fmt::format("the recording ended before the command did: {}", error.what()));
    return status == 0 ? 1 : status;
  }
  return status;
}

Command record_command() {
  constexpr auto repeatable = Option::Use::repeatable;
  return {
      .name = "record",
      .summary = "Run a command and record it and its descendants",
      .usages = {"[-o DIR] [-u EVENTS] [-k EVENTS] [--syscall NAMES] [OPTIONS] -- COMMAND..."},
      .description =
          "If no events are named, records every application event. Kernel events are those of the "
          "command from its exec on, and the switches and wake-ups that touch it. When the command "
          "ends, says on "
          "standard error how much was written and lost, and exits with the command's status. A "
          "daemon that was started for this goes away again unless someone else uses it.",
      .options =
          std::vector<Option>{
              output_option,
              {"userspace", 'u', "EVENTS",
               "Application events, with commas between; * matches any text", repeatable},
              {"kernel", 'k', "EVENTS", "Kernel tracepoints; see 'tracer list -k'", repeatable},
              {"syscall", 0, "NAMES", "System calls, entry and exit", repeatable},
              {"profile", 0, "KINDS", "What these kinds of 'tracer analyze' need, or 'all'",
               repeatable},
              {"system-wide", 0, "", "Kernel events of every process, not just the command's"},
              {"context", 0, "TYPES",
               "Fields to add to every event; see 'tracer add-context --list'", repeatable},
              {"set", 0, "NAME=VALUE", "A variable's first value, which filters read as $var.NAME",
               repeatable},
              allow_set_option} +
          rule_options() + kernel_options(repeatable) + buffer_options() +
          std::vector<Option>{{"json", 0, "", "Print the summary as JSON, on standard error"}},
      .refused = refused_buffer_options(),
      .examples = {{"Record every event of a program", "tracer record -o trace -- ./shop"},
                   {"One provider, with thread ids",
                    "tracer record -u 'shop:*' --context vtid -- ./shop --port 80"},
                   {"With the scheduler and every system call",
                    "tracer record -k 'sched_*' --syscall '*' -u 'shop:*' -- ./shop"},
                   {"Only the slow system calls",
                    "tracer record --syscall '*' --filter '$duration > 5ms' -- ./shop"},
                   {"Where the time goes", "tracer record --sample=999 -- ./shop"},
                   {"For 'tracer report'", "tracer record -o trace --profile all -- ./shop"}},
      .ends_with_command_line = true,
      .run = record,
  };
}

const Listing record_listing(Topic::recording, 1, record_command);

}  // namespace
}  // namespace tracer::cli
