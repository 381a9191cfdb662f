#include "sessiond/session/diagnosis.h"

#include <algorithm>

#include "lib/base/text.h"
#include "sessiond/apps/doorbells.h"

namespace tracer::sessiond {
namespace {

// Instrumented programs that run where this daemon cannot see them.
std::string programs_elsewhere() {
  uint64_t other_home = 0;
  std::set<uint32_t> other_users;
  for (const Doorbell& doorbell : find_doorbells()) {
    if (!doorbell.same_instance) {
      ++other_home;
    } else if (!doorbell.is_ours()) {
      other_users.insert(doorbell.uid);
    }
  }
  if (!other_users.empty()) {
    return fmt::format(
        "; an instrumented program runs as another user (uid {}), and only root's "
        "daemon traces other users",
        *other_users.begin());
  }
  if (other_home != 0) {
    return fmt::format("; found {} running with another TRACER_HOME",
                       counted(other_home, "instrumented program"));
  }
  return "";
}

std::string no_application(const DiagnosisInput& input) {
  if (input.is_for_command) {
    return "no application registered; check that the command is linked with libtracer, and that "
           "it neither sets TRACER_DISABLE nor runs as another user or with another TRACER_HOME";
  }
  const std::string elsewhere = programs_elsewhere();
  return "no application registered while the session ran" +
         (!elsewhere.empty() ? elsewhere
                             : "; check that yours is linked with libtracer, and does not run as "
                               "another user or with another TRACER_HOME");
}

std::string provider_of(const std::string& name) { return name.substr(0, name.find(':')); }

std::optional<std::string> near_miss(const std::string& pattern, const Observations& observations) {
  std::vector<std::string> names;
  for (const Schema* event : observations.events) {
    const std::string name(event->span_name());
    if (pattern == provider_of(name)) return pattern + ":*";
    if (glob_matches("*:" + pattern, name)) return provider_of(name) + ":" + pattern;
    names.push_back(name);
  }
  std::ranges::sort(names);
  const auto nearest = nearest_name(pattern, names);
  return nearest && pattern.ends_with(":*") ? provider_of(*nearest) + ":*" : nearest;
}

std::string why_unmatched(const Channel& channel, const AppliedRule& rule,
                          const DiagnosisInput& input) {
  if (!rule.why_empty.empty()) return rule.why_empty;
  if (!channel.enabled)
    return fmt::format("its channel {} is disabled", in_quotes(channel.spec.name));
  if (rule.spec.domain == Domain::kernel || input.observations == nullptr) {
    return "the session has not run since it was added";
  }
  const Observations& observations = *input.observations;
  for (const Schema* event : observations.events) {
    if (!rule.matches_name(*event)) continue;
    if (rule.matches(*event)) return "no application had such an event while the rule was on";
    return fmt::format("its {} leaves out every event of that name, such as {}",
                       rule.excludes(*event) ? "--exclude" : "log level", in_quotes(event->name));
  }
  if (std::ranges::any_of(observations.events_left_out,
                          [&](const Schema* event) { return rule.matches(*event); })) {
    return input.is_for_command
               ? "only applications that the command did not start have such an event"
               : "the applications that have such an event are not tracked; see 'tracer track'";
  }
  if (observations.applications == 0) return no_application(input);
  if (const auto meant = near_miss(rule.spec.pattern, observations)) {
    return fmt::format("did you mean {}?", in_quotes(*meant));
  }
  if (observations.events.empty()) return "no application that registered has any usable event";
  std::set<std::string> providers;
  for (const Schema* event : observations.events) {
    if (providers.size() < 8) providers.insert(provider_of(event->name) + ":*");
  }
  return fmt::format("no application that registered has such an event (they have {}){}",
                     join({providers.begin(), providers.end()}, ", "),
                     input.is_for_command ? "" : programs_elsewhere());
}

// Enough for all that was emitted if that is little, and otherwise for a much longer stall.
std::string larger_buffers(const ChannelStatus& channel) {
  const Totals& totals = channel.totals;
  const uint64_t ring = channel.spec.subbuffer_size * channel.spec.subbuffer_count;
  const uint64_t emitted =
      totals.bytes + totals.lost_packets * channel.spec.subbuffer_size +
      totals.lost_events * (totals.bytes / std::max<uint64_t>(totals.events, 1));
  const uint64_t wanted =
      std::clamp(emitted + emitted / 2, 2 * ring, std::max(4 * ring, 64 * mebibyte));
  const uint64_t size = std::bit_ceil(wanted / channel.spec.subbuffer_count);
  return fmt::format("try --subbuf-size {} --num-subbuf {}{}",
                     format_size_option(std::min<uint64_t>(size, ring::max_subbuffer_size)),
                     channel.spec.subbuffer_count,
                     channel.spec.read_timer_ns != 0 ? ", or a shorter --read-timer" : "");
}

void explain_losses(const ChannelStatus& channel, std::vector<std::string>& warnings) {
  const Totals& totals = channel.totals;
  const auto warn = [&](const std::string& text) {
    warnings.push_back(fmt::format("channel {} {}", in_quotes(channel.spec.name), text));
  };
  const uint64_t explained =
      totals.oversized_events + totals.unwritten_events + totals.skipped_events;
  if (totals.lost_events > explained) {
    warn(fmt::format("lost {} to full buffers; {}",
                     counted(totals.lost_events - explained, "event"), larger_buffers(channel)));
  }
  if (totals.lost_packets != 0) {
    warn(fmt::format("lost {}, overwritten before they were read; {}",
                     counted(totals.lost_packets, "packet"), larger_buffers(channel)));
  }
  if (totals.oversized_events != 0) {
    const uint32_t limit = ring::event_size_limit(channel.spec.subbuffer_size);
    warn(fmt::format(
        "lost {} over its size limit of {} bytes{}", counted(totals.oversized_events, "event"),
        limit, limit < TRACER_MAX_EVENT_SIZE ? "; --subbuf-size 512k raises it to 256 KiB" : ""));
  }
  if (totals.skipped_events != 0) {
    warn(
        fmt::format("lost {}, of any process, that came while another probe ran on the same CPU; "
                    "the kernel skips those",
                    counted(totals.skipped_events, "event")));
  }
  if (totals.unwritten_events != 0) {
    warn(fmt::format("lost {} that could not be written",
                     counted(totals.unwritten_events, "event")));
  }
  if (totals.damaged_regions != 0) {
    warn(
        fmt::format("has damaged buffers: some process wrote over them in {}, and the events "
                    "there are missing and not counted",
                    counted(totals.damaged_regions, "place")));
  }
}

}  // namespace

std::vector<std::string> diagnose(const DiagnosisInput& input) {
  std::vector<std::string> warnings;
  bool has_rule = false;
  bool has_filter = false;
  bool has_aggregate = false;
  for (const Channel& channel : input.config.channels) {
    for (const AppliedRule& rule : input.rules.at(channel.stream_class)) {
      has_rule |= rule.enabled || rule.matched;
      has_filter |= rule.filter_fits;
      has_aggregate |= rule.aggregation != nullptr;
      if (rule.enabled && !rule.filter_fits && !rule.filter_problem.empty()) {
        warnings.push_back(rule.describe_filter_problem(rule.filter_problem));
        continue;
      }
      if (!rule.enabled || rule.matched) continue;
      warnings.push_back(fmt::format("rule {} matched nothing{}: {}", in_quotes(rule.spec.pattern),
                                     input.status.active ? " so far" : "",
                                     why_unmatched(channel, rule, input)));
    }
  }
  for (const ChannelStatus& channel : input.status.channels) explain_losses(channel, warnings);
  warnings.insert(warnings.end(), input.kernel_problems.begin(), input.kernel_problems.end());
  if (input.observations != nullptr) {
    warnings.insert(warnings.end(), input.observations->problems.begin(),
                    input.observations->problems.end());
    std::ranges::copy(input.observations->unrecorded.describe(), std::back_inserter(warnings));
  }
  if (!input.write_error.empty()) warnings.push_back(input.write_error);
  if (!has_rule) {
    warnings.emplace_back(
        "no rule is enabled, so nothing is recorded; try: tracer enable -u --all");
  } else if (warnings.empty() && input.has_current_totals && !input.status.active &&
             input.status.totals.events == 0 && !input.status.snapshot_mode && !has_aggregate) {
    warnings.push_back(
        fmt::format("the rules matched, but none of their events {} while the session ran",
                    has_filter ? "passed the filters" : "happened"));
  }
  return warnings;
}

}  // namespace tracer::sessiond
