#include "cli/client/client.h"
#include "cli/options/channel_options.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

// LTTng scripts may spell out what is the only choice here.
void check_fixed_choices(const Arguments& arguments) {
  arguments.forbid_together("buffers-uid", "kernel");
  arguments.forbid_together("buffers-uid", "buffers-pid");
  arguments.forbid_together("buffers-global", "userspace");
  if (arguments.has("output") && arguments.value("output") != "mmap") {
    fail_usage("--output: {} is not supported; the only type is mmap",
               in_quotes(arguments.value("output")));
  }
}

int enable_channel(const Arguments& arguments) {
  ChannelSpec channel = read_channel(arguments, read_domain(arguments));
  check_fixed_choices(arguments);
  const std::vector<std::string> names = arguments.operand_list();
  if (names.empty()) arguments.fail_missing("a channel's name");

  command::EnableChannel request{.session = arguments.value("session"),
                                 .configured = has_buffer_options(arguments),
                                 .discard = arguments.has("discard")};
  for (const std::string& name : names) {
    channel.name = name;
    request.channels.push_back(channel);
  }
  confirm(send(request), "enabled channel " + join(names, ", "));
  return 0;
}

Command enable_channel_command() {
  return {
      .name = "enable-channel",
      .summary = "Create a channel, or enable a disabled one",
      .usages = {"(-u | -k) CHANNEL[,CHANNEL]... [OPTIONS]"},
      .description =
          "A channel is a set of buffers, one for each CPU and user, with its own rules and "
          "contexts. Sizes and counts are rounded up to powers of two, and cannot be changed "
          "later.",
      .options = target_options() + buffer_options() +
                 std::vector<Option>{
                     {"buffers-uid", 0, "", "Buffers for each user (the default with -u)"},
                     {"buffers-global", 0, "", "Buffers for the whole system (always so with -k)"},
                     {"output", 0, "mmap", "Buffers are read through a mapping (always so)"}},
      .refused = refused_buffer_options(),
      .examples = {{"Make a large channel",
                    "tracer enable-channel -u big --subbuf-size=4M --num-subbuf=16"},
                   {"Send events to it", "tracer enable -u 'shop:*' -c big"}},
      .run = enable_channel,
  };
}

const Listing enable_channel_listing(Topic::tuning, 2, enable_channel_command);

}  // namespace
}  // namespace tracer::cli
