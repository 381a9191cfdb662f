#include "cli/help/completion.h"
#include "cli/help/help_text.h"
#include "cli/help/manual_page.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

int help(const Arguments& arguments) {
  if (arguments.has("complete")) {
    for (const std::string& word : complete(arguments.operands())) print("{}", word);
    return 0;
  }
  arguments.allow_operands(arguments.has("man") ? 0 : 1);
  const std::string name = arguments.optional_operand();
  if (arguments.has("man")) {
    print_manual_page();
  } else if (name.empty()) {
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
      .usages = {"[COMMAND]", "--man", "--complete -- WORD..."},
      .description = "Without a command, lists them all.",
      .options = {{"man", 0, "", "Print the manual page, in roff"},
                  {"complete", 0, "",
                   "For shells: list what the last word of a command line could become"}},
      .examples = {{"See the options of record", "tracer help record"}},
      .run = help,
  };
}

const Listing help_listing(Topic::other, 2, help_command);

}  // namespace
}  // namespace tracer::cli
