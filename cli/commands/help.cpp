#include "cli/arguments.h"
#include "cli/catalog.h"
#include "cli/help_text.h"

namespace tracer::cli {
namespace {

int help(const Arguments& arguments) {
  const std::string name = arguments.optional_operand();
  if (name.empty()) {
    print_overview();
  } else {
    print_help(find_command(name));
  }
  return 0;
}

Command help_command() {
  return {
      .name = "help",
      .summary = "Describe a command",
      .usages = {"[COMMAND]"},
      .description = "Without a command, lists them all.",
      .examples = {{"See the options of record", "tracer help record"}},
      .run = help,
  };
}

const Listing help_listing(Topic::other, 2, help_command);

}  // namespace
}  // namespace tracer::cli
