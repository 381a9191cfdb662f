#include "cli/options/trigger_rule.h"

#include <algorithm>
#include <array>

#include "cli/options/kernel_options.h"
#include "cli/options/log_level.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::cli {
namespace {

using OptionNames = std::vector<std::string_view>;

struct RuleType {
  std::string_view name;
  Domain domain;
  RuleKind kind;
  SyscallSide side = SyscallSide::both;
};

// Each kernel type may also have "kernel:" before it.
constexpr std::array<RuleType, 10> rule_types{{
    {"user", Domain::user, RuleKind::tracepoint},
    {"user:tracepoint", Domain::user, RuleKind::tracepoint},
    {"kernel", Domain::kernel, RuleKind::tracepoint},
    {"kernel:tracepoint", Domain::kernel, RuleKind::tracepoint},
    {"syscall", Domain::kernel, RuleKind::syscall},
    {"syscall:entry+exit", Domain::kernel, RuleKind::syscall},
    {"syscall:entry", Domain::kernel, RuleKind::syscall, SyscallSide::entry},
    {"syscall:exit", Domain::kernel, RuleKind::syscall, SyscallSide::exit},
    {"kprobe", Domain::kernel, RuleKind::probe},
    {"uprobe", Domain::kernel, RuleKind::userspace_probe},
}};

const RuleType& read_rule_type(const std::string& name) {
  for (const RuleType& type : rule_types) {
    if (name == type.name ||
        (type.kind != RuleKind::tracepoint && name == fmt::format("kernel:{}", type.name))) {
      return type;
    }
  }
  fail_usage(
      "--type: {} is not supported; choose among user, kernel, syscall, syscall:entry, "
      "syscall:exit, kprobe, uprobe",
      in_quotes(name));
}

void read_level(std::string text, RuleSpec& rule) {
  if (text.empty() || text == "..") return;
  rule.level_match = text.ends_with("..") ? LevelMatch::at_least : LevelMatch::exactly;
  if (rule.level_match == LevelMatch::at_least) text.resize(text.size() - 2);
  if (text.find("..") != std::string::npos) {
    fail_usage("--log-level: write LEVEL, or LEVEL.. for that level and the more severe");
  }
  rule.level = parse_log_level(text, "--log-level");
}

RuleSpec read_probe(const Arguments& arguments, RuleKind kind) {
  if (!arguments.has("location")) arguments.fail_missing("a probe's --location");
  static const Command as_enable{.name = "add-trigger",
                                 .options = kernel_options(Option::Use::once)};
  std::vector<std::string> words{
      fmt::format("--{}={}", kind_name(kind), arguments.value("location"))};
  if (arguments.has("string-args")) {
    words.push_back("--string-args=" + arguments.value("string-args"));
  }
  RuleSpec rule = read_probes(Arguments(as_enable, words)).front();
  if (arguments.has("event-name")) rule.pattern = arguments.value("event-name");
  return rule;
}

}  // namespace

RuleSpec read_trigger_rule(const Arguments& arguments) {
  if (!arguments.has("type")) arguments.fail_missing("the --type of its events, such as user");
  const std::string type_name = arguments.value("type");
  const RuleType& type = read_rule_type(type_name);
  const bool is_probe = type.kind == RuleKind::probe || type.kind == RuleKind::userspace_probe;
  OptionNames foreign = is_probe ? OptionNames{"name", "exclude-name"}
                                 : OptionNames{"location", "event-name", "string-args"};
  foreign.emplace_back(type.domain == Domain::user ? "backend" : "log-level");
  for (const std::string_view option : foreign) {
    if (arguments.has(option)) fail_usage("--{} does not go with --type={}", option, type.name);
  }
  RuleSpec rule{.domain = type.domain,
                .pattern = arguments.has("name") ? arguments.value("name") : "*",
                .exclusions = arguments.values("exclude-name"),
                .kind = type.kind,
                .side = type.side};
  if (is_probe) rule = read_probe(arguments, type.kind);
  read_level(arguments.value("log-level"), rule);
  rule.filter = arguments.value("filter");
  return rule;
}

std::string_view type_name(const RuleSpec& rule) {
  const auto type = std::ranges::find_if(rule_types, [&](const RuleType& known) {
    return known.domain == rule.domain && known.kind == rule.kind && known.side == rule.side;
  });
  return type == rule_types.end() ? kind_name(rule.kind) : type->name;
}

}  // namespace tracer::cli
