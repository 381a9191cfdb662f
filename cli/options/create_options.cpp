#include "cli/options/create_options.h"

#include "cli/options/paths.h"

namespace tracer::cli {
namespace {

std::string read_output(const Arguments& arguments) {
  arguments.forbid_together("output", "set-url");
  arguments.forbid_together("output", "no-output");
  arguments.forbid_together("set-url", "no-output");
  if (!arguments.has("set-url")) return absolute_path(arguments.value("output"));
  return folder_of_url(arguments.value("set-url"), "--set-url");
}

}  // namespace

command::Create read_create(const Arguments& arguments) {
  return {.name = arguments.optional_operand(),
          .output = read_output(arguments),
          .no_output = arguments.has("no-output"),
          .snapshot = arguments.has("snapshot"),
          .shm_path = absolute_path(arguments.value("shm-path"))};
}

}  // namespace tracer::cli
