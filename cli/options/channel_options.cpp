#include "cli/options/channel_options.h"

#include <algorithm>

#include "lib/base/time.h"
#include "lib/base/units.h"

namespace tracer::cli {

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
