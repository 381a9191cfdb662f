#include <filesystem>

#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/session_report.h"
#include "cli/shared_options.h"
#include "cli/traced_command.h"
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
};

std::vector<DomainPlan> read_plans(const Arguments& arguments) {
  std::vector<DomainPlan> plans;
  for (const Domain domain : {Domain::user, Domain::kernel}) {
    std::vector<std::string> patterns = arguments.list(domain_name(domain));
    if (domain == Domain::user && patterns.empty() && !arguments.has("kernel"))
      patterns.emplace_back("*");
    if (patterns.empty()) continue;
    plans.push_back({read_channel(arguments, domain), read_rules(arguments, domain, patterns),
                     arguments.list("context")});
  }
  return plans;
}

// The session of one `record`. Abandoning it also removes all that it put on disk.
class Recording {
 public:
  explicit Recording(const std::string& output) : client_(Client::starting_daemon()) {
    const std::string& traces_folder = client_.instance().traces_folder;
    // Of the default place only the session's own folder is ours: others may be about to use it.
    kept_folder_ = output.empty() ? traces_folder : output;
    while (!output.empty() && access(kept_folder_.c_str(), F_OK) != 0 &&
           kept_folder_.has_relative_path()) {
      kept_folder_ = kept_folder_.parent_path();
    }
    session_ = client_.call(
        command::Create{.output = output, .traces_folder = traces_folder, .for_descendants = true});
  }

  void start(const std::vector<DomainPlan>& plans) {
    const std::string& name = session_.name;
    for (const auto& [channel, rules, contexts] : plans) {
      apply(command::EnableChannel{name, {channel}, true});
      if (!contexts.empty())
        apply(command::AddContext{name, channel.name, channel.domain, contexts});
      apply(command::EnableRules{name, channel.name, rules});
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

int report_exec_error(const std::string& program, int error) {
  constexpr int not_executable = 126;
  constexpr int not_found = 127;
  print_error(SystemError("cannot run " + in_quotes(program), error).what());
  return error == ENOENT ? not_found : not_executable;
}

int record(const Arguments& arguments) {
  if (arguments.operands().empty()) arguments.fail_missing("a command to run");
  const std::vector<DomainPlan> plans = read_plans(arguments);

  TracedCommand traced(arguments.operands());
  Recording recording(absolute_folder(arguments.value("output")));
  int exec_error = 0;
  try {
    recording.start(plans);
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
    const SessionStatus session = recording.finish();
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

}  // namespace

Command record_command() {
  constexpr auto repeatable = Option::Use::repeatable;
  return {
      .name = "record",
      .summary = "Run a command and record it and its descendants",
      .usages = {"[-o DIR] [-u EVENTS] [-k EVENTS] [OPTIONS] -- COMMAND..."},
      .description =
          "Without -u or -k, records every application event. When the command ends, says on "
          "standard error how much was written and lost, and exits with the command's status. A "
          "daemon that was started for this goes away again unless someone else uses it.",
      .options =
          std::vector<Option>{
              output_option,
              {"userspace", 'u', "EVENTS",
               "Application events, with commas between; * matches any text", repeatable},
              {"kernel", 'k', "EVENTS", "Kernel events", repeatable},
              {"context", 0, "TYPES",
               "Fields to add to every event; see 'tracer add-context --list'", repeatable}} +
          rule_options() + buffer_options() +
          std::vector<Option>{{"json", 0, "", "Print the summary as JSON, on standard error"}},
      .refused =
          refused_probes() + refused_buffer_options() +
          std::vector<RefusedOption>{
              refused_filter,
              refused_backend,
              {"system-wide", 0, "a session from 'tracer create' records every application"}},
      .examples = {{"Record every event of a program", "tracer record -o trace -- ./shop"},
                   {"One provider, with thread ids",
                    "tracer record -u 'shop:*' --context vtid -- ./shop --port 80"}},
      .ends_with_command_line = true,
      .run = record,
  };
}

}  // namespace tracer::cli
