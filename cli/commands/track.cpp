#include <grp.h>
#include <array>

#include "cli/client/client.h"
#include "cli/options/cgroups.h"
#include "cli/options/shared_options.h"
#include "cli/options/user_names.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::cli {
namespace {

constexpr auto optional = Option::Use::value_optional;
constexpr std::array<Option, 7> attributes{{
    {"pid", 'p', "PIDS", "Process ids", optional},
    {"vpid", 0, "PIDS", "Process ids as the processes see them", optional},
    {"uid", 0, "USERS", "Users, by name or id", optional},
    {"vuid", 0, "USERS", "Users as the processes see them", optional},
    {"gid", 0, "GROUPS", "Groups, by name or id", optional},
    {"vgid", 0, "GROUPS", "Groups as the processes see them", optional},
    {"cgroup", 0, "CGROUPS", "With -k, cgroups by id, or by path with those now below", optional},
}};

uint64_t parse_id(std::string_view attribute, const std::string& text) {
  const std::string option = fmt::format("--{}", attribute);
  if (attribute.ends_with("pid") || text.find_first_not_of("0123456789") == std::string::npos) {
    return parse_count(text, option);
  }
  if (attribute.ends_with("uid")) return parse_user(text, option);
  if (const group* found = getgrnam(text.c_str())) return found->gr_gid;
  fail("{}: there is no group {}", option, in_quotes(text));
}

TrackerSpec read_tracker(const Arguments& arguments, std::string_view attribute) {
  TrackerSpec tracker{.domain = read_domain(arguments),
                      .attribute = std::string(attribute),
                      .all = arguments.has("all")};
  if (attribute == "cgroup" && tracker.domain != Domain::kernel)
    fail_usage("--cgroup goes with -k, not -u");
  const std::vector<std::string> values = arguments.list(attribute);
  if (tracker.all && !values.empty())
    fail_usage("--all cannot be used with values for --{}", attribute);
  if (!tracker.all && values.empty()) fail_usage("--{} needs values, or --all", attribute);
  for (const std::string& value : values) {
    tracker.values =
        std::move(tracker.values) +
        (attribute == "cgroup" ? read_cgroup_ids(value) : std::vector{parse_id(attribute, value)});
  }
  return tracker;
}

int change_trackers(const Arguments& arguments, bool remove) {
  arguments.allow_operands(0);
  command::Track request{.session = arguments.value("session"), .remove = remove};
  std::vector<std::string> changes;
  for (const Option& attribute : attributes) {
    if (!arguments.has(attribute.name)) continue;
    request.trackers.push_back(read_tracker(arguments, attribute.name));
    changes.push_back(
        arguments.has("all")
            ? fmt::format("every {}", attribute.name)
            : fmt::format("{} {}", attribute.name, join(arguments.list(attribute.name), ",")));
  }
  if (changes.empty()) arguments.fail_missing("an attribute, such as --vpid or --vuid");
  confirm(send(request), (remove ? "no longer tracking " : "tracking ") + join(changes, " and "));
  return 0;
}

std::vector<Option> tracker_options() {
  return target_options() + std::vector(attributes.begin(), attributes.end()) +
         std::vector<Option>{{"all", 'a', "", "Every value of the attributes that are named"}};
}

std::vector<std::string_view> tracker_usages() {
  return {"(-u | -k) --ATTRIBUTE=VALUE[,VALUE]... [-s SESSION]",
          "(-u | -k) --all --ATTRIBUTE... [-s SESSION]"};
}

Command track_command() {
  return {
      .name = "track",
      .summary = "Record only certain processes, users or groups",
      .usages = tracker_usages(),
      .description =
          "A new session tracks every value of every attribute. The first value that is tracked "
          "replaces that, and later ones add to it. A process records only if all of its "
          "attributes are tracked.",
      .options = tracker_options(),
      .examples = {{"Record two processes only", "tracer track -u --vpid=1234,1240"},
                   {"Kernel events of one service only",
                    "tracer track -k --cgroup=/system.slice/shop.service"},
                   {"Record every process again", "tracer track -u --all --vpid"}},
      .run = [](const Arguments& arguments) { return change_trackers(arguments, false); },
  };
}

Command untrack_command() {
  return {
      .name = "untrack",
      .summary = "Stop recording tracked processes, users or groups",
      .usages = tracker_usages(),
      .description =
          "Removes values from those that are tracked, which at first are all. With --all, no "
          "process records until one is tracked again.",
      .options = tracker_options(),
      .examples = {{"Stop recording one process", "tracer untrack -u --vpid=1234"}},
      .run = [](const Arguments& arguments) { return change_trackers(arguments, true); },
  };
}

const Listing track_listing(Topic::tuning, 5, track_command);
const Listing untrack_listing(Topic::tuning, 6, untrack_command);

}  // namespace
}  // namespace tracer::cli
