#include "sessiond/triggers/capturer.h"

#include "lib/base/text.h"
#include "lib/base/trace_clock.h"

namespace tracer::sessiond::triggers {

Capturer::Capturer(const ConditionSpec& condition) {
  for (const std::string& text : condition.captures) {
    captures_.push_back(Capture::parse(text, condition.rule.domain));
  }
}

std::vector<std::string> Capturer::contexts() const {
  std::vector<std::string> names;
  for (const Capture& capture : captures_) {
    if (!capture.context.empty()) names.push_back(capture.context);
  }
  return names;
}

Matches Capturer::counted_only(uint64_t count, uint32_t cpu) {
  return {count, [cpu](uint64_t /*index*/) {
            return Match{
                trace_time(),
                {{"event", nullptr}, {"cpu", cpu}, {"fields", nlohmann::ordered_json::object()}},
                false};
          }};
}

Matches Capturer::read(const TraceHandle& trace, const TapHeader& header,
                       std::string_view records) {
  const Cursor start{records, header.first_time};
  return {header.events, [this, &trace, &header, start, cursor = start,
                          next = uint64_t{0}](uint64_t index) mutable {
            // Each action asks in rising order, from the beginning.
            if (index < next) {
              cursor = start;
              next = 0;
            }
            try {
              for (; next < index; ++next) read_record(trace, header.stream_class, cursor);
              ++next;
              return describe(read_record(trace, header.stream_class, cursor), header.cpu);
            } catch (const Error&) {
              next = UINT64_MAX;
              return counted_only(1, header.cpu).describe(0);
            }
          }};
}

Capturer::Record Capturer::read_record(const TraceHandle& trace, uint32_t stream_class,
                                       Cursor& cursor) {
  const auto [id, time_ns, size] = ring::decode_header(cursor.rest, cursor.time_ns);
  if (size == 0) fail("a record is cut short");
  cursor = {cursor.rest.substr(size), time_ns};
  auto known = layouts_.find(id);
  if (known == layouts_.end()) {
    auto layout = trace.layout_of(stream_class, id);
    if (!layout) fail("no event has the id {}", id);
    known = layouts_.emplace(id, std::move(*layout)).first;
  }
  const auto& [contexts, event] = known->second;
  return {time_ns, &event, take_values(cursor.rest, contexts),
          take_values(cursor.rest, event.fields)};
}

Match Capturer::describe(const Record& record, uint32_t cpu) {
  auto fields = nlohmann::ordered_json::object();
  for (const Capture& capture : captures_) fields[capture.text] = captured(capture, record, cpu);
  return {record.time_ns,
          {{"event", record.event->name}, {"cpu", cpu}, {"fields", std::move(fields)}}};
}

nlohmann::ordered_json Capturer::captured(const Capture& capture, const Record& record,
                                          uint32_t cpu) {
  if (capture.is_context && capture.context.empty()) {
    return capture.index ? nlohmann::ordered_json() : nlohmann::ordered_json(cpu);
  }
  for (const FieldValue& value : capture.is_context ? record.contexts : record.fields) {
    if (value.field->name != capture.field) continue;
    problems_[capture.field].clear();
    return json_of(value, capture.index);
  }
  if (!problems_.contains(capture.field)) {
    std::vector<std::string> names;
    for (const Field& field : record.event->fields) names.push_back(field.name);
    problems_[capture.field] =
        fmt::format("{} has no field {} to capture{}", in_quotes(record.event->name),
                    in_quotes(capture.field), suggest(capture.field, names));
  }
  return nullptr;
}

std::vector<std::string> Capturer::problems() const {
  std::vector<std::string> problems;
  for (const auto& [field, problem] : problems_) {
    if (!problem.empty()) problems.push_back(problem);
  }
  return problems;
}

}  // namespace tracer::sessiond::triggers
