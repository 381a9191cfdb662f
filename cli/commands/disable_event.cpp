#include "cli/client/client.h"
#include "cli/options/kernel_options.h"
#include "cli/options/rule_options.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int disable_event(const Arguments& arguments) {
  const command::DisableRules request{.session = arguments.value("session"),
                                      .channel = arguments.value("channel"),
                                      .domain = read_domain(arguments),
                                      .patterns = read_event_names(arguments, "all-events"),
                                      .kinds = read_kinds(arguments)};
  std::vector<std::string> kinds;
  kinds.reserve(request.kinds.size());
  for (const RuleKind kind : request.kinds) kinds.emplace_back(kind_name(kind));
  confirm(send(request),
          "disabled " + (request.patterns.empty() ? "every rule" : join(request.patterns, ", ")) +
              (kinds.empty() ? "" : " (" + join(kinds, ", ") + ")"));
  return 0;
}

Command disable_event_command() {
  return {
      .name = "disable-event",
      .summary = "Disable rules",
      .usages = {"(-u | -k) (EVENT[,EVENT]... | --all-events) [OPTIONS]"},
      .description =
          "Name each rule as it was enabled, which 'tracer status' shows. To leave one event out "
          "of a wildcard, enable the wildcard with --exclude instead.",
      .options = target_options() +
                 std::vector<Option>{
                     channel_option,
                     {"all-events", 'a', "", "Every rule of the channel"},
                     {"tracepoint", 0, "", "Only rules for tracepoints"},
                     {"syscall", 0, "", "Only rules for system calls"},
                     {"probe", 0, "", "Only rules made with --probe"},
                     {"function", 0, "", "Only rules made with --function"},
                     {"userspace-probe", 0, "", "Only rules made with --userspace-probe"},
                     {"userspace-function", 0, "", "Only rules made with --userspace-function"},
                     {"sample", 0, "", "Only rules made with --sample"}},
      .refused = refused_domains(),
      .examples = {{"Stop recording a provider's events", "tracer disable-event -u 'shop:*'"},
                   {"Stop recording system calls",
                    "tracer disable-event -k --syscall --all-events"}},
      .run = disable_event,
  };
}

const Listing disable_event_listing(Topic::tuning, 1, disable_event_command);

}  // namespace
}  // namespace tracer::cli
