#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/arguments.h"
#include "cli/parser/catalog.h"

namespace tracer::cli {
namespace {

int version(const Arguments& arguments) {
  arguments.allow_operands(0);
  if (arguments.has("json")) {
    print(R"({{"version":"{}"}})", TRACER_VERSION);
  } else {
    print("tracer " TRACER_VERSION);
  }
  return 0;
}

Command version_command() {
  return {
      .name = "version",
      .summary = "Show the version",
      .usages = {"[--json]"},
      .description = "Shows this program's version. 'tracer daemon status' shows the daemon's.",
      .options = {json_option},
      .examples = {{"Show the version", "tracer version"}},
      .run = version,
  };
}

const Listing version_listing(Topic::other, 9, version_command);

}  // namespace
}  // namespace tracer::cli
