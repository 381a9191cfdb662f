#include "lib/analyses/span_fields.h"

#include "lib/base/time.h"
#include "lib/output/events/value_text.h"

namespace tracer::analyses {
namespace {

std::string describe_fields(const ctf::Siblings& fields) {
  constexpr size_t max_length = 500;
  TextBuffer text;
  for (const ctf::Value& field : fields) {
    if (field.name() == "span_id" || field.name().starts_with('_')) continue;
    append_readable(
        text << (text.view().empty() ? "" : ", ") << printable_utf8(field.name()) << " = ", field);
  }
  return text.view().size() <= max_length ? text.take() : text.take().substr(0, max_length) + "...";
}

bool has_fields(const ctf::EventType& type) {
  return matches<SpanBegin>(type) && type.fields->members.size() > 1;
}

}  // namespace

std::vector<std::string> read_span_fields(const Context& context, const std::vector<Span>& spans) {
  const Model& model = context.model;
  std::vector<std::string> texts(spans.size());
  if (spans.empty() || std::ranges::none_of(model.machines, [](const Machine& machine) {
        return machine.coverage.has(has_fields);
      }))
    return texts;
  std::unordered_multimap<uint64_t, size_t> by_id;
  for (const Span& span : spans) by_id.emplace(span.id, by_id.size());
  ctf::ReadOptions options;
  // Only one machine's own clock is the common one.
  if (model.machines.size() == 1) {
    const auto [first, last] = std::ranges::minmax(spans, {}, &Span::begin_ns);
    options.begin_ns = first.begin_ns - std::min(first.begin_ns, millisecond);
    options.end_ns = last.begin_ns + millisecond;
  }
  ctf::ClassCache<bool> is_beginning;
  ctf::Reader reader = context.trace.read(options);
  while (const ctf::Record* record = reader.next()) {
    if (record->type == nullptr || !is_beginning.of(*record->type, [](const ctf::EventClass& type) {
          return has_fields(*type.declaration);
        }))
      continue;
    const ctf::Siblings fields = reader.contents().fields;
    for (auto [next, end] = by_id.equal_range(fields.integer("span_id").value_or(0)); next != end;
         ++next) {
      if (model.time_of(*record) == spans[next->second].begin_ns)
        texts[next->second] = describe_fields(fields);
    }
  }
  return texts;
}

}  // namespace tracer::analyses
