#include "cli/shared_options.h"

#include <algorithm>
#include <filesystem>

#include "cli/kernel_options.h"
#include "cli/log_level.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/base/units.h"
#include "lib/filter/filter.h"

namespace tracer::cli {

std::vector<Option> target_options() {
  return {{"userspace", 'u', "", "Act on application events"},
          {"kernel", 'k', "", "Act on kernel events"},
          session_option};
}

std::vector<RefusedOption> refused_domains() {
  constexpr std::string_view advice = "C and C++ applications are traced with --userspace";
  return {{"jul", 'j', advice}, {"log4j", 'l', advice}, {"python", 'p', advice}};
}

Domain read_domain(const Arguments& arguments) {
  arguments.forbid_together("userspace", "kernel");
  if (arguments.has("kernel")) return Domain::kernel;
  if (!arguments.has("userspace")) arguments.fail_missing("-u (applications) or -k (the kernel)");
  forbid_kernel_options(arguments, "-k, not -u");
  return Domain::user;
}

std::string absolute_folder(const std::string& path) {
  if (path.empty()) return path;
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  if (error) throw SystemError("cannot find the folder " + in_quotes(path), error.value());
  // ".." stays: after a symbolic link only the file system knows where it leads.
  std::filesystem::path tidy;
  for (const std::filesystem::path& part : whole) {
    if (!part.empty() && part != ".") tidy /= part;
  }
  return tidy;
}

std::string folder_of_url(const std::string& url, std::string_view what) {
  constexpr std::string_view scheme = "file://";
  const std::string folder = url.starts_with(scheme) ? url.substr(scheme.size()) : url;
  if (!folder.starts_with('/')) {
    fail_usage("{}: {} is not supported; write file:// and an absolute path", what, in_quotes(url));
  }
  return absolute_folder(folder);
}

std::vector<std::string> read_event_names(const Arguments& arguments, std::string_view all) {
  std::vector<std::string> names = arguments.operand_list();
  if (names.empty() && !arguments.has(all))
    arguments.fail_missing(fmt::format("event names or --{}", all));
  if (!names.empty() && arguments.has(all)) {
    fail_usage("--{} cannot be used with the name {}", all, in_quotes(names.front()));
  }
  return names;
}

std::vector<Option> rule_options() {
  return {{"exclude", 'x', "EVENTS", "Leave out the events that match these patterns",
           Option::Use::repeatable},
          {"loglevel", 0, "LEVEL", "Only events at least as severe as LEVEL, such as WARNING"},
          {"loglevel-only", 0, "LEVEL", "Only events of exactly this level"},
          {"filter", 'f', "EXPR",
           "Only events for which EXPR is true, such as 'size > 4096 && path == \"/tmp/*\"'"}};
}

std::vector<RuleSpec> read_rules(const Arguments& arguments, Domain domain,
                                 const std::vector<std::string>& patterns, RuleKind kind) {
  arguments.forbid_together("loglevel", "loglevel-only");
  RuleSpec rule{.domain = domain, .exclusions = arguments.list("exclude"), .kind = kind};
  // Parsed here too, so that a flaw is shown before any daemon starts.
  if (arguments.has("filter")) rule.filter = filter::Filter(arguments.value("filter")).text();
  // The kernel's events have no level.
  if (domain == Domain::user && arguments.has("loglevel")) {
    rule.level_match = LevelMatch::at_least;
    rule.level = parse_log_level(arguments.value("loglevel"), "--loglevel");
  } else if (domain == Domain::user && arguments.has("loglevel-only")) {
    rule.level_match = LevelMatch::exactly;
    rule.level = parse_log_level(arguments.value("loglevel-only"), "--loglevel-only");
  }
  std::vector<RuleSpec> rules;
  for (const std::string& pattern : patterns) {
    rule.pattern = pattern;
    rules.push_back(rule);
  }
  return rules;
}

std::vector<Option> buffer_options() {
  return {
      {"subbuf-size", 0, "SIZE", "The size of a sub-buffer, 4k to 1G (default: 1M)"},
      {"num-subbuf", 0, "COUNT", "Sub-buffers for each CPU, 2 to 1024 (default: 8)"},
      {"discard", 0, "",
       "When the buffer is full, drop new events (the default, except for snapshots)"},
      {"overwrite", 0, "", "When the buffer is full, drop the oldest sub-buffer"},
      {"read-timer", 0, "PERIOD",
       "Look for full sub-buffers this often, so that writers make no system call; a bare number "
       "is in microseconds"},
      {"switch-timer", 0, "PERIOD", "Also write partly filled sub-buffers this often"},
      {"tracefile-size", 'C', "SIZE", "Begin a new file when a stream's file has this size"},
      {"tracefile-count", 'W', "COUNT", "Keep only the newest COUNT files of each stream"},
      {"buffers-pid", 0, "", "Buffers for each process, which no other can fill or damage"},
      {"blocking-timeout", 0, "TIME",
       "Let an application wait this long, or 'inf', for room; a bare number is in microseconds"},
      {"prefault", 0, "", "Have applications touch their buffers before the first event"},
  };
}

std::vector<RefusedOption> refused_buffer_options() {
  return {{"monitor-timer", 0, "'tracer status' shows what a channel has written and lost"}};
}

bool has_buffer_options(const Arguments& arguments) {
  return std::ranges::any_of(buffer_options(),
                             [&](const Option& option) { return arguments.has(option.name); });
}

ChannelSpec read_channel(const Arguments& arguments, Domain domain) {
  arguments.forbid_together("discard", "overwrite");
  ChannelSpec channel{.domain = domain, .overwrite = arguments.has("overwrite")};
  const auto read = [&](const std::string& option, uint64_t& setting, auto parse) {
    if (arguments.has(option)) setting = parse(arguments.value(option), "--" + option);
  };
  const auto parse_period = [](std::string_view text, std::string_view option) {
    return parse_duration(text, option, microsecond);
  };
  read("subbuf-size", channel.subbuffer_size, parse_size);
  read("num-subbuf", channel.subbuffer_count, parse_count);
  read("read-timer", channel.read_timer_ns, parse_period);
  read("switch-timer", channel.switch_timer_ns, parse_period);
  read("blocking-timeout", channel.blocking_timeout_ns,
       [&](std::string_view text, std::string_view option) {
         return text == "inf" ? UINT64_MAX : parse_period(text, option);
       });
  channel.per_process = arguments.has("buffers-pid");
  channel.prefault = arguments.has("prefault");
  read("tracefile-size", channel.tracefile_size, parse_size);
  read("tracefile-count", channel.tracefile_count, parse_count);
  return channel;
}

}  // namespace tracer::cli
