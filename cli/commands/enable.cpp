#include <algorithm>

#include "cli/client/client.h"
#include "cli/options/kernel_options.h"
#include "cli/options/record_plan.h"
#include "cli/options/rule_options.h"
#include "cli/options/shared_options.h"
#include "cli/output/messages.h"
#include "cli/parser/catalog.h"
#include "cli/status/session_report.h"
#include "lib/aggregate/definition.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

std::vector<std::string> read_patterns(const Arguments& arguments) {
  std::vector<std::string> patterns = read_event_names(arguments, "all");
  if (patterns.empty()) patterns.emplace_back("*");
  return patterns;
}

std::vector<RuleSpec> read_kernel_rules(const Arguments& arguments) {
  for (const char* level : {"loglevel", "loglevel-only"})
    arguments.forbid_together(level, "kernel");
  std::vector<RuleKind> kinds = read_kinds(arguments);
  if (kinds.size() > 1) arguments.forbid_together(kind_name(kinds[0]), kind_name(kinds[1]));

  std::vector<RuleSpec> rules = read_probes(arguments);
  if (!rules.empty()) {
    RuleSpec& probe = rules.front();
    for (const char* other : {"all", "exclude"}) {
      arguments.forbid_together(other, kind_name(probe.kind));
    }
    const std::string name = arguments.optional_operand();
    if (name.find_first_of("*,\\") != std::string::npos) {
      fail_usage("{} cannot name a probe's event; give one plain name", in_quotes(name));
    }
    if (!name.empty()) probe.pattern = name;
    probe.filter = arguments.value("filter");
    return rules;
  }

  if (kinds.empty()) {
    kinds = {RuleKind::tracepoint};
    if (arguments.has("all")) kinds.push_back(RuleKind::syscall);
  }
  for (const RuleKind kind : kinds) {
    rules = rules + read_rules(arguments, Domain::kernel, read_patterns(arguments), kind);
  }
  return rules;
}

int enable_profile(const Arguments& arguments) {
  arguments.allow_operands(0);
  for (const char* other :
       {"all", "filter", "aggregate", "by", "exclude", "loglevel", "loglevel-only"})
    arguments.forbid_together("profile", other);
  for (const RuleKind kind : read_kinds(arguments))
    arguments.forbid_together("profile", kind_name(kind));
  command::EnableRules request = read_profile_rules(arguments);
  request.session = arguments.value("session");
  request.channel = arguments.value("channel");
  confirm(send(request), "enabled the profile " + join(arguments.list("profile"), ", "));
  return 0;
}

int enable(const Arguments& arguments) {
  if (arguments.has("profile")) return enable_profile(arguments);
  const Domain domain = read_domain(arguments);
  command::EnableRules request{
      .session = arguments.value("session"),
      .channel = arguments.value("channel"),
      .rules = domain == Domain::kernel ? read_kernel_rules(arguments)
                                        : read_rules(arguments, domain, read_patterns(arguments)),
      .backend = read_backend(arguments)};
  if (arguments.has("by") && !arguments.has("aggregate")) fail_usage("--by goes with --aggregate");
  if (arguments.has("aggregate")) {
    const aggregate::Definition checked(arguments.value("aggregate"), arguments.list("by"));
    for (RuleSpec& rule : request.rules) {
      rule.aggregate = arguments.value("aggregate");
      rule.by = checked.by;
    }
  }
  std::vector<std::string> labels;
  std::ranges::transform(request.rules, std::back_inserter(labels), rule_label);
  for (const RuleSpec& rule : request.rules) {
    const auto reason = why_no_event_has(rule.pattern, domain);
    if (reason && rule.location.empty()) warn(*reason);
  }
  confirm(arguments.has("aggregate") ? send(command::EnableAggregates{request}) : send(request),
          "enabled " + join(labels, ", "));
  return 0;
}

Command enable_command() {
  return {
      .name = "enable",
      .aliases = {"enable-event"},
      .summary = "Add rules that choose the events to record",
      .usages = {"(-u | -k) (EVENT[,EVENT]... | --all) [OPTIONS]",
                 "-k --syscall (NAME[,NAME]... | --all) [OPTIONS]",
                 "-k (--probe | --function)=PLACE [NAME] [OPTIONS]",
                 "-k (--userspace-probe | --userspace-function)=PLACE [NAME]",
                 "-k --sample=HZ [NAME] [OPTIONS]", "--profile KINDS [-u | -k] [OPTIONS]"},
      .description =
          "An application event is named PROVIDER:NAME, and * in a name matches any text. A rule "
          "takes effect at once, also in a running session, and covers applications that start "
          "later. An event that several rules of a channel match is recorded once. 'tracer list "
          "-k' names the kernel's events. A probe's event is called NAME, or else after its place.",
      .options =
          target_options() +
          std::vector<Option>{
              channel_option,
              {"all", 'a', "", "Every event; with -k, every system call too"},
              {"tracepoint", 0, "", "The names are of tracepoints (the default)"},
              {"syscall", 0, "", "The names are of system calls"},
              {"aggregate", 0, "WHAT",
               "Keep count, sum:FIELD or histogram:FIELD for 'tracer stats', and record nothing"},
              {"by", 0, "FIELDS", "Keep it for each value of up to four fields or contexts",
               Option::Use::repeatable}} +
          profile_options() + rule_options() + kernel_options(Option::Use::once),
      .refused = refused_domains(),
      .examples =
          {{"All events of one provider but one", "tracer enable -u 'shop:*' -x shop:poll"},
           {"Warnings and worse from every provider", "tracer enable -u --all --loglevel=WARNING"},
           {"Only the large orders", "tracer enable -u shop:checkout --filter 'cents > 10000'"},
           {"The scheduler", "tracer enable -k sched_switch,sched_waking"},
           {"Two system calls", "tracer enable -k --syscall read,write"},
           {"How long each program's reads take",
            "tracer enable -k --syscall read --aggregate 'histogram:$duration' --by procname"},
           {"A function of a program that has no events",
            "tracer enable -k --userspace-function=./shop:checkout"}},
      .run = enable,
  };
}

const Listing enable_listing(Topic::recording, 3, enable_command);

}  // namespace
}  // namespace tracer::cli
