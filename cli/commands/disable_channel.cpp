#include "cli/client/client.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int disable_channel(const Arguments& arguments) {
  const command::DisableChannel request{.session = arguments.value("session"),
                                        .domain = read_domain(arguments),
                                        .channels = arguments.operand_list()};
  if (request.channels.empty()) arguments.fail_missing("a channel's name");
  confirm(send(request), "disabled channel " + join(request.channels, ", "));
  return 0;
}

Command disable_channel_command() {
  return {
      .name = "disable-channel",
      .summary = "Stop recording into a channel",
      .usages = {"(-u | -k) CHANNEL[,CHANNEL]... [-s SESSION]"},
      .description =
          "The channel keeps its rules and what it has recorded. 'tracer enable-channel' resumes "
          "it.",
      .options = target_options(),
      .examples = {{"Pause the default channel", "tracer disable-channel -u channel0"}},
      .run = disable_channel,
  };
}

const Listing disable_channel_listing(Topic::tuning, 3, disable_channel_command);

}  // namespace
}  // namespace tracer::cli
