#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int regenerate(const Arguments& arguments) {
  constexpr std::string_view parts = "metadata or statedump";
  arguments.allow_operands(1);
  if (arguments.operands().empty()) arguments.fail_missing(parts);
  const std::string& part = arguments.operands()[0];
  if (part != "metadata" && part != "statedump")
    fail_usage("cannot regenerate {}; name {}", in_quotes(part), parts);
  confirm(send(command::Regenerate{arguments.value("session"), part == "metadata"}),
          "regenerated the " + part);
  return 0;
}

Command regenerate_command() {
  return {
      .name = "regenerate",
      .summary = "Write a session's metadata or state dump anew",
      .usages = {"(metadata | statedump) [-s SESSION]"},
      .description = "Archived chunks and earlier snapshots stay as they are.",
      .choices = {{"metadata", "Measure the wall clock again, after it has been set"},
                  {"statedump", "Record again the processes, files and libraries that exist"}},
      .options = {session_option},
      .examples = {{"Correct the dates once NTP has set the clock", "tracer regenerate metadata"}},
      .run = regenerate,
  };
}

const Listing regenerate_listing(Topic::production, 9, regenerate_command);

}  // namespace
}  // namespace tracer::cli
