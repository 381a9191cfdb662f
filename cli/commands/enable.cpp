#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int enable(const Arguments& arguments) {
  const Domain domain = read_domain(arguments);
  std::vector<std::string> patterns = read_event_names(arguments, "all");
  if (patterns.empty()) patterns.emplace_back("*");
  confirm(send(command::EnableRules{.session = arguments.value("session"),
                                    .channel = arguments.value("channel"),
                                    .rules = read_rules(arguments, domain, patterns)}),
          "enabled " + join(patterns, ", "));
  return 0;
}

}  // namespace

Command enable_command() {
  return {
      .name = "enable",
      .aliases = {"enable-event"},
      .summary = "Add rules that choose the events to record",
      .usages = {"(-u | -k) (EVENT[,EVENT]... | --all) [OPTIONS]"},
      .description =
          "An application event is named PROVIDER:NAME, and * in a name matches any text. A rule "
          "takes effect at once, also in a running session, and covers applications that start "
          "later. An event that several rules of a channel match is recorded once.",
      .options = target_options() +
                 std::vector<Option>{
                     channel_option, {"all", 'a', "", "Every event, like '*'"}, tracepoint_option} +
                 rule_options(),
      .refused =
          refused_domains() + refused_probes() + std::vector{refused_filter, refused_backend},
      .examples = {{"All events of one provider but one", "tracer enable -u 'shop:*' -x shop:poll"},
                   {"Warnings and worse from every provider",
                    "tracer enable -u --all --loglevel=WARNING"}},
      .run = enable,
  };
}

}  // namespace tracer::cli
