#include "cli/client/client.h"
#include "cli/options/trigger_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

int remove_trigger(const Arguments& arguments) {
  const command::RemoveTrigger request{arguments.optional_operand(), read_owner(arguments)};
  if (request.name.empty()) arguments.fail_missing("a trigger's name");
  std::optional<Client> client = Client::if_running();
  if (!client) fail("there is no trigger {}, and no daemon is running", in_quotes(request.name));
  tell(fmt::format("Trigger {}: removed.", client->call(request).name));
  return 0;
}

Command remove_trigger_command() {
  return {
      .name = "remove-trigger",
      .summary = "Remove a trigger",
      .usages = {"[--owner-uid=UID] NAME"},
      .description = "Its actions that have not begun, such as a delayed snapshot, are dropped.",
      .options = {owner_option},
      .examples = {{"Remove the first trigger that was added without a name",
                    "tracer remove-trigger trigger0"}},
      .run = remove_trigger,
  };
}

const Listing remove_trigger_listing(Topic::triggers, 3, remove_trigger_command);

}  // namespace
}  // namespace tracer::cli
