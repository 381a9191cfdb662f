#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

namespace tracer::cli {
namespace {

void require_choice(const Arguments& arguments) {
  arguments.allow_operands(0);
  if (!arguments.has("size") && !arguments.has("timer") && !arguments.has("retain")) {
    arguments.fail_missing("--size, --timer or --retain");
  }
}

int enable_rotation(const Arguments& arguments) {
  require_choice(arguments);
  const auto read = [&](const std::string& option) -> uint64_t {
    if (!arguments.has(option)) return 0;
    const std::string text = arguments.value(option);
    const uint64_t value = option == "timer" ? parse_duration(text, "--timer", microsecond)
                                             : parse_size(text, "--" + option);
    if (value == 0) fail_usage("--{0} cannot be 0; use 'tracer disable-rotation --{0}'", option);
    return value;
  };
  confirm(send(command::ScheduleRotation{arguments.value("session"),
                                         {read("size"), read("timer"), read("retain")}}),
          "rotation schedule set");
  return 0;
}

int disable_rotation(const Arguments& arguments) {
  require_choice(arguments);
  const auto read = [&](std::string_view option) { return arguments.has(option) ? 1U : 0U; };
  confirm(send(command::ScheduleRotation{
              arguments.value("session"), {read("size"), read("timer"), read("retain")}, true}),
          "rotation schedule changed");
  return 0;
}

Command enable_rotation_command() {
  return {
      .name = "enable-rotation",
      .summary = "Rotate by size or by time, and limit what is kept",
      .usages = {"[--size SIZE] [--timer PERIOD] [--retain SIZE]"},
      .description =
          "While the session runs, the daemon does as 'tracer rotate' does whenever one of the "
          "conditions holds. What is not given stays as it was.",
      .options = {session_option,
                  {"size", 0, "SIZE", "Rotate when the chunk has this much of events on disk"},
                  {"timer", 0, "PERIOD", "Rotate this often; a bare number is in microseconds"},
                  {"retain", 0, "SIZE", "Delete the oldest chunks when all are over this size"}},
      .examples = {{"Keep the last 10 GiB, in chunks of at most an hour",
                    "tracer enable-rotation --timer 1h --size 500M --retain 10G"}},
      .run = enable_rotation,
  };
}

Command disable_rotation_command() {
  return {
      .name = "disable-rotation",
      .summary = "Undo enable-rotation",
      .usages = {"[--size] [--timer] [--retain]"},
      .description = "Removes the named parts of a session's rotation schedule.",
      .options = {session_option,
                  {"size", 0, "", "No longer rotate by size"},
                  {"timer", 0, "", "No longer rotate by time"},
                  {"retain", 0, "", "No longer delete old chunks"}},
      .examples = {{"Stop rotating by time", "tracer disable-rotation --timer"}},
      .run = disable_rotation,
  };
}

const Listing enable_rotation_listing(Topic::production, 3, enable_rotation_command);
const Listing disable_rotation_listing(Topic::production, 4, disable_rotation_command);

}  // namespace
}  // namespace tracer::cli
