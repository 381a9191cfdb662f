#include <string>
#include <vector>

#include "cli/help/help_text.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"
#include "cli/process/process.h"
#include "lib/base/error.h"
#include "lib/output/format/output_stream.h"

namespace tracer::cli {
namespace {

int run(const std::vector<std::string>& words) {
  const Arguments global(program_description(), words);
  const std::vector<std::string>& rest = global.operands();
  if (global.has("version")) {
    print("tracer " TRACER_VERSION);
    return 0;
  }
  if (rest.empty()) {
    if (!global.has("help")) fail_usage("no command given; 'tracer help' lists the commands");
    print_overview();
    return 0;
  }

  const Command& command = find_command(rest.front());
  const Arguments arguments(command, {rest.begin() + 1, rest.end()});
  if (global.has("help") || arguments.has("help")) {
    print_help(command);
    return 0;
  }
  set_quiet(global.has("quiet") || arguments.has("quiet"));
  return command.run(arguments);
}

}  // namespace
}  // namespace tracer::cli

int main(int argc, char** argv) {
  namespace cli = tracer::cli;
  cli::reserve_standard_descriptors();
  try {
    const int status = cli::run({argv + 1, argv + argc});
    cli::flush_results();
    return status;
  } catch (const tracer::output::OutputStream::Closed&) {
    return 0;  // a reader such as head has seen enough
  } catch (const tracer::UsageError& error) {
    cli::print_error(error.what());
    return 2;
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return 1;
  }
}
