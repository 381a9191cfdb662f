#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int disable_event(const Arguments& arguments) {
  const command::DisableRules request{.session = arguments.value("session"),
                                      .channel = arguments.value("channel"),
                                      .domain = read_domain(arguments),
                                      .patterns = read_event_names(arguments, "all-events")};
  confirm(send(request),
          "disabled " + (request.patterns.empty() ? "every rule" : join(request.patterns, ", ")));
  return 0;
}

}  // namespace

Command disable_event_command() {
  return {
      .name = "disable-event",
      .summary = "Disable rules",
      .usages = {"(-u | -k) (EVENT[,EVENT]... | --all-events) [OPTIONS]"},
      .description =
          "Name each rule as it was enabled, which 'tracer status' shows. To leave one event out "
          "of a wildcard, enable the wildcard with --exclude instead.",
      .options = target_options() +
                 std::vector<Option>{channel_option,
                                     {"all-events", 'a', "", "Every rule of the channel"},
                                     tracepoint_option},
      .refused = refused_domains() + refused_probes(),
      .examples = {{"Stop recording a provider's events", "tracer disable-event -u 'shop:*'"}},
      .run = disable_event,
  };
}

}  // namespace tracer::cli
