#include "cli/options/create_options.h"

#include "cli/options/paths.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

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

TraceFormat read_trace_format(const Arguments& arguments) {
  const std::string name = arguments.value("trace-format");
  if (!name.empty() && name != "ctf-1.8" && name != "ctf-2")
    fail_usage("--trace-format: {} is neither ctf-1.8 nor ctf-2", in_quotes(name));
  return {name == "ctf-2", arguments.has("compress")};
}

command::Create read_create(const Arguments& arguments) {
  return {.name = arguments.optional_operand(),
          .output = read_output(arguments),
          .no_output = arguments.has("no-output"),
          .snapshot = arguments.has("snapshot"),
          .shm_path = absolute_path(arguments.value("shm-path")),
          .format = read_trace_format(arguments)};
}

}  // namespace tracer::cli
