#include <filesystem>

#include "cli/client/client.h"
#include "cli/options/channel_options.h"
#include "cli/options/kernel_options.h"
#include "cli/options/paths.h"
#include "cli/options/record_plan.h"
#include "cli/options/rule_options.h"
#include "cli/options/shared_options.h"
#include "cli/options/variable_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/process/traced_command.h"
#include "cli/status/session_report.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

namespace fs = std::filesystem;

// The session of one `record`. Abandoning it also removes all that it put on disk.
class Recording {
 public:
  Recording(const std::string& output, pid_t command_pid) : client_(Client::starting_daemon()) {
    const std::string& traces_folder = client_.instance().traces_folder;
    // Under the default folder, remove only the session's own: another record may be starting.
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

  void start(const RecordPlan& plan) {
    const std::string& name = session_.name;
    command::SetVariables variables = plan.variables;
    variables.session = name;
    if (!variables.values.empty() || !variables.writers.empty()) apply(variables);
    for (const auto& [channel, rules, contexts, backend] : plan.domains) {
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

// The daemon's warnings are sentences, so this depends on the words of
// sessiond/session/diagnosis.cpp.
void drop_warnings_of_absence(const std::vector<std::string>& patterns, SessionStatus& session) {
  for (const std::string& pattern : patterns) {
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
  const RecordPlan plan = read_record_plan(arguments);

  TracedCommand traced(arguments.operands());
  Recording recording(absolute_path(arguments.value("output")),
                      arguments.has("system-wide") ? 0 : traced.pid());
  int exec_error = 0;
  try {
    recording.start(plan);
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
    drop_warnings_of_absence(plan.optional_patterns, session);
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
          "ends, says on standard error how much was written and lost, and exits with the "
          "command's status. A daemon that was started for this goes away again unless someone "
          "else uses it.",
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
