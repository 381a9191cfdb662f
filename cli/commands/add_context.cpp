#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/json_output.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

void list_contexts(const Arguments& arguments) {
  arguments.forbid_together("list", "type");
  const std::vector<std::string> names =
      context_names(arguments.has("kernel") ? Domain::kernel : Domain::user);
  if (arguments.has("json")) {
    print_json("contexts", names);
  } else {
    for (const std::string& name : names) print("{}", name);
  }
}

int add_context(const Arguments& arguments) {
  arguments.allow_operands(0);
  if (arguments.has("list")) {
    list_contexts(arguments);
    return 0;
  }
  if (arguments.has("json")) fail_usage("--json goes with --list");
  const command::AddContext request{.session = arguments.value("session"),
                                    .channel = arguments.value("channel"),
                                    .domain = read_domain(arguments),
                                    .contexts = arguments.list("type")};
  if (request.contexts.empty()) arguments.fail_missing("--type or --list");
  confirm(send(request), "added context " + join(request.contexts, ", "));
  return 0;
}

Command add_context_command() {
  return {
      .name = "add-context",
      .summary = "Add fields, such as the thread id, to every event of a channel",
      .usages = {"(-u | -k) -t TYPE [-t TYPE]... [-c CHANNEL] [-s SESSION]",
                 "--list [-k] [--json]"},
      .description = "Add contexts before the channel first records.",
      .options =
          target_options() +
          std::vector<Option>{
              {"channel", 'c', "CHANNEL", "The channel (default: all of them)"},
              {"type", 't', "TYPE", "A context, or several with commas", Option::Use::repeatable},
              {"list", 0, "", "List the contexts"},
              json_option},
      .refused = refused_domains(),
      .examples = {{"Record who emitted each event",
                    "tracer add-context -u -t vpid -t vtid -t procname"},
                   {"Record the call stacks of kernel events",
                    "tracer add-context -k -t callstack-kernel -t callstack-user"}},
      .run = add_context,
  };
}

const Listing add_context_listing(Topic::tuning, 4, add_context_command);

}  // namespace
}  // namespace tracer::cli
