#include "cli/client/client.h"
#include "cli/options/paths.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

// The operand after the action.
std::string subject_of(const Arguments& arguments) {
  arguments.allow_operands(2);
  if (arguments.operands().size() < 2) return "";
  if (arguments.operands()[1].empty()) fail_usage("an empty argument names nothing");
  return arguments.operands()[1];
}

command::Snapshot read_snapshot(const Arguments& arguments) {
  const std::string place = subject_of(arguments);
  return {arguments.value("session"), arguments.value("name"),
          arguments.has("max-size") ? parse_size(arguments.value("max-size"), "--max-size") : 0,
          place.find("://") == std::string::npos ? absolute_path(place)
                                                 : folder_of_url(place, "snapshot")};
}

void forbid(const Arguments& arguments, const std::vector<std::string_view>& options) {
  for (const std::string_view option : options) {
    if (arguments.has(option))
      fail_usage("--{} does not go with {}", option, arguments.operands()[0]);
  }
}

void add_output(const Arguments& arguments) {
  forbid(arguments, {"json"});
  const command::Snapshot wanted = read_snapshot(arguments);
  if (wanted.output.empty()) arguments.fail_missing("a folder");
  SnapshotOutput output{.path = wanted.output, .max_size = wanted.max_size};
  if (!wanted.name.empty()) output.name = wanted.name;
  confirm(send(command::SetSnapshotOutput{wanted.session, output}),
          "snapshots go to " + output.path);
}

void delete_output(const Arguments& arguments) {
  forbid(arguments, {"name", "max-size", "json"});
  const std::string name = subject_of(arguments);
  if (name.empty()) arguments.fail_missing("the output's name, or 1");
  confirm(send(command::SetSnapshotOutput{arguments.value("session"), {.name = name}}),
          "removed the snapshot output");
}

void list_output(const Arguments& arguments) {
  forbid(arguments, {"name", "max-size"});
  arguments.allow_operands(1);
  const SessionStatus session = send(command::Status{arguments.value("session")});
  if (!session.snapshot_mode) {
    fail("session {} was not created with --snapshot", in_quotes(session.name));
  }
  const SnapshotOutput& output = session.snapshot_output;
  if (arguments.has("json")) {
    print_json(output.path.empty() ? std::vector<SnapshotOutput>() : std::vector{output});
  } else {
    print("{}{}", output.path.empty() ? "" : "[1] ", snapshot_output_label(output));
  }
}

int snapshot(const Arguments& arguments) {
  constexpr std::string_view actions = "record, add-output, del-output or list-output";
  if (arguments.operands().empty()) arguments.fail_missing(actions);
  const std::string& action = arguments.operands()[0];
  if (action == "record") {
    print_archive(send(read_snapshot(arguments)), "Snapshot", arguments.has("json"));
  } else if (action == "add-output") {
    add_output(arguments);
  } else if (action == "del-output") {
    delete_output(arguments);
  } else if (action == "list-output") {
    list_output(arguments);
  } else {
    fail_usage("unknown action {}; use {}", in_quotes(action), actions);
  }
  return 0;
}

Command snapshot_command() {
  constexpr std::string_view local_only = "write the snapshot to a local folder";
  return {
      .name = "snapshot",
      .summary = "Write what a snapshot session holds in memory",
      .usages = {"record [-n NAME] [-m SIZE] [DIR]", "add-output [-n NAME] [-m SIZE] DIR",
                 "del-output (1 | NAME)", "list-output"},
      .description =
          "A session made with 'tracer create --snapshot' keeps its newest events in its buffers. "
          "'record' copies them into a new folder in DIR, or in the session's output, while "
          "recording goes on. The other actions manage that output.",
      .options = {session_option,
                  {"name", 'n', "NAME", "Begin the folder's name with NAME"},
                  {"max-size", 'm', "SIZE",
                   "Leave out the oldest events, so that all fits in SIZE"},
                  json_option},
      .refused = {{"ctrl-url", 'C', local_only}, {"data-url", 'D', local_only}},
      .examples = {{"Keep the last 10 MiB", "tracer snapshot record --name stall --max-size 10M"}},
      .run = snapshot,
  };
}

const Listing snapshot_listing(Topic::production, 1, snapshot_command);

}  // namespace
}  // namespace tracer::cli
