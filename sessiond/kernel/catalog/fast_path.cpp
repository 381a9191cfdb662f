#include "sessiond/kernel/catalog/fast_path.h"

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "sessiond/kernel/catalog/record_fields.h"
#include "sessiond/kernel/model/arithmetic.h"

namespace tracer::sessiond::kernel {
namespace {

Source evaluate(const Origin& origin, const Scope& scope) {
  if (const auto* path = std::get_if<std::string>(&origin)) return {scope(*path)};
  return std::get<1>(origin)(scope);
}

Scope bind_parameters(const Btf& btf, const FastPath& path) {
  const std::vector<Parameter> actual = btf.parameters(path.tracepoint);
  std::map<std::string, Parameter> names;
  for (const std::string& declaration : split(path.prototype, ',')) {
    const std::vector<std::string> words = split(declaration, ' ');
    const size_t position = names.size();
    const std::string type = words.size() == 1 ? "*" : words.front();
    if (position == actual.size() || actual[position].target + '*' != type) {
      fail("tracepoint {} has other parameters in this kernel", path.tracepoint);
    }
    names[words.back()] = actual[position];
  }
  return {btf, std::move(names)};
}

Scope bind_record(const Btf& btf, const Format& format) {
  std::map<std::string, Parameter> names;
  for (const FormatField& field : format.fields) {
    names[field.name].value = describe_record_field(btf, field).source.value;
  }
  return {btf, std::move(names)};
}

Event assemble(const FastPath& path, Site site, const Scope& scope) {
  const bool is_raw = std::holds_alternative<RawTracepoint>(site.hook);
  Schema schema{path.name, {}};
  for (const auto& [field, from_parameters, from_record] : path.fields) {
    schema.fields.push_back(field);
    site.sources.push_back(
        evaluate(is_raw ? from_parameters : from_record.value_or(field.name), scope));
  }
  if (is_raw && !path.subject.empty()) site.subjects.push_back(scope(path.subject));
  Event event{std::move(schema), {std::move(site)}};
  if (path.refine != nullptr) path.refine(event, scope);
  return event;
}

}  // namespace

Scope::Scope(const Btf& btf, std::map<std::string, Parameter> names)
    : btf_(btf), names_(std::move(names)) {
  names_["current"] = {Expression::current_task(), true, "task_struct"};
}

std::optional<Expression> Scope::find(std::string_view path) const {
  const bool is_indirect = path.starts_with('*');
  if (is_indirect) path.remove_prefix(1);
  const size_t arrow = path.find("->");
  const auto found = names_.find(std::string(path.substr(0, arrow)));
  if (found == names_.end()) return std::nullopt;
  const Parameter& root = found->second;
  if (is_indirect) {
    if (!root.is_pointer) return std::nullopt;
    // Not a plain chain: the verifier allows direct loads only from structs.
    return (root.value + 0).load(0);
  }
  if (arrow == std::string_view::npos) return root.value;
  path.remove_prefix(arrow + 2);
  if (!btf_.has_member(root.target, path)) return std::nullopt;
  return btf_.member(root.value, root.target, path);
}

Expression Scope::operator()(std::string_view paths) const {
  for (const std::string& path : split(paths, '|')) {
    if (std::optional<Expression> value = find(path)) return std::move(*value);
  }
  fail("this kernel has no {}", in_quotes(paths));
}

std::optional<Event> FastPath::from_parameters(const Btf& btf) const try {
  if (prototype.empty()) return std::nullopt;
  return assemble(*this, {btf.raw_tracepoint(tracepoint), {}}, bind_parameters(btf, *this));
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Event> FastPath::from_record(const Btf& btf, const Format& format) const try {
  if (fields.empty()) return std::nullopt;
  return assemble(*this, {Tracepoint{tracepoint, format.id}, {}}, bind_record(btf, format));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace tracer::sessiond::kernel
