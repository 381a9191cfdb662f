#include "lib/aggregate/definition.h"

#include "lib/base/text.h"

namespace tracer::aggregate {
namespace {

void check_name(const std::string& name, std::string_view option) {
  const bool is_context = name.starts_with(filter::context_prefix);
  const std::string_view rest =
      std::string_view(name).substr(is_context ? filter::context_prefix.size() : 0);
  if (name != filter::duration_name && !is_identifier(rest)) {
    fail_usage("{}: {} is not a field, a context such as '$ctx.procname', or '$duration'{}", option,
               in_quotes(name),
               name.empty() || name[0] == '.' ? "; put single quotes around a $" : "");
  }
}

[[noreturn]] void refuse(const std::string& name, const filter::Scope& scope, const char* problem) {
  throw filter::FilterError(fmt::format("bad aggregate: {} of {} {}", in_quotes(name),
                                        in_quotes(scope.event->name), problem));
}

filter::Meaning find(const std::string& name, const filter::Scope& scope) {
  auto meaning = filter::find_name(name, scope);
  if (!meaning) meaning = filter::find_name(std::string(filter::context_prefix) + name, scope);
  if (!meaning) throw filter::UnknownName("bad aggregate: " + filter::why_unknown(name, scope));
  if (meaning->is_real()) refuse(name, scope, "is floating point; only integers add up exactly");
  if (!meaning->is_text() && meaning->input.shape != TRACER_SHAPE_SCALAR)
    refuse(name, scope, "is an array");
  return *meaning;
}

}  // namespace

Definition::Definition(const std::string& statistic_and_field, std::vector<std::string> key_names)
    : by(std::move(key_names)) {
  const size_t colon = statistic_and_field.find(':');
  const std::string name = statistic_and_field.substr(0, colon);
  if (colon != std::string::npos && (name == "sum" || name == "histogram")) {
    statistic = name == "sum" ? Statistic::sum : Statistic::histogram;
    field = statistic_and_field.substr(colon + 1);
    check_name(field, "--aggregate");
  } else if (statistic_and_field != "count") {
    fail_usage("--aggregate: {} is not count, sum:FIELD or histogram:FIELD",
               in_quotes(statistic_and_field));
  }
  if (by.size() > max_key_fields) fail_usage("--by takes at most {} fields", max_key_fields);
  for (const std::string& key : by) {
    check_name(key, "--by");
    if (std::ranges::count(by, key) > 1) fail_usage("--by names {} twice", in_quotes(key));
  }
}

bool Definition::uses_duration() const {
  const auto is_duration = [](const std::string& name) {
    return name == filter::duration_name || name == filter::duration_name.substr(1);
  };
  return is_duration(field) || std::ranges::any_of(by, is_duration);
}

Geometry Definition::geometry(uint32_t cpu_count) const {
  const bool is_histogram = statistic == Statistic::histogram;
  return {cpu_count, is_histogram ? 1024U : 4096U, is_histogram ? bucket_count : 1,
          static_cast<uint32_t>(by.size()), field.empty() ? 0U : 1U};
}

std::vector<filter::Meaning> Definition::operands(const filter::Scope& scope) const {
  std::vector<filter::Meaning> found;
  uint32_t words = 1;
  for (const std::string& name : by) {
    words += words_of(found.emplace_back(find(name, scope)).input);
    if (words > max_key_words) refuse(name, scope, "makes the key too long; it holds two strings");
  }
  if (!field.empty() && found.emplace_back(find(field, scope)).is_text())
    refuse(field, scope, "is a text, which can only be a key of --by");
  return found;
}

filter::Program Definition::compile(const std::optional<filter::Filter>& filter,
                                    const filter::Scope& scope) const {
  filter::Program program =
      filter ? filter::compile({&*filter, 1}, scope) : filter::Program::constant(true);
  for (const filter::Meaning& operand : operands(scope)) program.inputs.push_back(operand.input);
  return program;
}

}  // namespace tracer::aggregate
