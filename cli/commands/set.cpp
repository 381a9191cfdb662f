#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/options/variable_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

int set(const Arguments& arguments) {
  arguments.allow_operands(2);
  const std::vector<std::string>& words = arguments.operands();
  command::SetVariables request{arguments.value("session"), {}, read_variable_writers(arguments)};
  if (words.size() == 2) {
    request.values.push_back(read_variable(words[0], words[1]));
  } else if (!words.empty() || request.writers.empty()) {
    arguments.fail_missing("a name and a value");
  }
  confirm(send(request), words.empty()
                             ? "applications may set its variables"
                             : fmt::format("set {} to {}", words[0], request.values[0].value));
  return 0;
}

Command set_command() {
  return {
      .name = "set",
      .summary = "Set a variable that filters read as $var.NAME",
      .usages = {"NAME VALUE [OPTIONS]", "--allow-set[=USERS] [OPTIONS]"},
      .description =
          "VALUE is a 64-bit integer, or a time such as 5ms, which counts in nanoseconds. Filters "
          "see it at once. An application sets a variable with TRACER_SET, if the session allows "
          "that; the permission lasts as long as the session. 'tracer status' shows the values.",
      .options = {session_option, allow_set_option},
      .examples = {{"Move a threshold", "tracer set slow 5ms"},
                   {"Let the applications of one user move it", "tracer set --allow-set=www-data"}},
      .run = set,
  };
}

const Listing set_listing(Topic::tuning, 7, set_command);

}  // namespace
}  // namespace tracer::cli
