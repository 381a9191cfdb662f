#include <nlohmann/json.hpp>

#include "lib/base/time.h"
#include "lib/ctf/write/metadata_writer.h"

namespace tracer::ctf {
namespace {

using Json = nlohmann::json;

std::string fragment(const Json& json) {
  return '\x1e' + json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json number_class(const char* kind, unsigned bits, unsigned alignment = 8) {
  return {{"type", std::string("fixed-length-") + kind},
          {"length", bits},
          {"byte-order", "little-endian"},
          {"alignment", alignment}};
}

Json member(const std::string& name, Json field_class) {
  return {{"name", name}, {"field-class", std::move(field_class)}};
}

Json header_member(const char* name, unsigned bits, const char* role) {
  Json integer = number_class("unsigned-integer", bits, bits % 8 == 0 ? 8 : 1);
  integer["roles"] = {role};
  return member(name, std::move(integer));
}

Json structure_class(const std::vector<Json>& members) {
  return {{"type", "structure"}, {"member-classes", members}};
}

Json range(const Json& low, const Json& high) { return Json::array({low, high}); }

Json event_header() {
  const auto option = [](const char* name, int first_id, int last_id,
                         const std::vector<Json>& members) {
    Json json = member(name, structure_class(members));
    json["selector-field-ranges"].push_back(range(first_id, last_id));
    return json;
  };
  constexpr const char* id = "event-record-class-id";
  constexpr const char* time = "default-clock-timestamp";
  // An option is aligned as its widest member is, so this one must not be aligned.
  Json long_time = header_member("timestamp", 64, time);
  long_time["field-class"]["alignment"] = 1;
  Json variant{{"type", "variant"}};
  variant["selector-field-location"]["path"] = {"id"};
  variant["options"] = {option("compact", 0, 4094, {header_member("timestamp", 20, time)}),
                        option("extended", 4095, 4095, {header_member("id", 20, id), long_time})};
  Json header = structure_class({header_member("id", 12, id), member("v", variant)});
  header["minimum-alignment"] = 8;
  return header;
}

Json element_class(const Field& field) {
  const unsigned bits = 8 * field.element_size();
  if (field.is_float()) return number_class("floating-point-number", bits);
  Json integer = number_class(field.is_signed() ? "signed-integer" : "unsigned-integer", bits);
  if (is_hexadecimal(field)) integer["preferred-display-base"] = 16;
  for (const Label& label : field.labels) {
    const Json value =
        field.is_signed() ? Json(label.value) : Json(static_cast<uint64_t>(label.value));
    integer["mappings"][label.name].push_back(range(value, value));
  }
  return integer;
}

Json field_class(const Field& field, const std::string& length_name) {
  if (field.shape == TRACER_SHAPE_STRING) return {{"type", "null-terminated-string"}};
  if (field.shape == TRACER_SHAPE_SCALAR) return element_class(field);
  const bool is_text = field.type == TRACER_TYPE_CHAR;
  const std::string prefix = length_name.empty() ? "static-length-" : "dynamic-length-";
  Json list{{"type", prefix + (is_text ? "string" : "array")}};
  if (!is_text) list["element-field-class"] = element_class(field);
  if (length_name.empty()) {
    list["length"] = field.length;
  } else {
    list["length-field-location"]["path"] = {length_name};
  }
  return list;
}

Json fields_class(const std::vector<Field>& fields) {
  std::vector<Json> members;
  for (const auto& [field, name, length_name] : name_fields(fields)) {
    if (!length_name.empty())
      members.push_back(member(length_name, number_class("unsigned-integer", 32)));
    members.push_back(member(name, field_class(field, length_name)));
  }
  return structure_class(members);
}

std::string trace_fragments(const TraceDescription& trace) {
  Json uuid{{"type", "static-length-blob"}, {"length", trace.uuid.size()}};
  uuid["roles"] = {"metadata-stream-uuid"};
  Json trace_class{{"type", "trace-class"}, {"uid", uuid_text(trace.uuid)}};
  trace_class["packet-header-field-class"] =
      structure_class({header_member("magic", 32, "packet-magic-number"), member("uuid", uuid),
                       header_member("stream_id", 32, "data-stream-class-id"),
                       header_member("stream_instance_id", 64, "data-stream-id")});
  for (const auto& [key, value] : trace.environment)
    trace_class["environment"][key] = std::visit([](const auto& one) { return Json(one); }, value);

  constexpr auto giga = static_cast<int64_t>(second);
  const int64_t cycles = (trace.clock_offset_ns % giga + giga) % giga;
  Json clock{{"type", "clock-class"},   {"id", "monotonic"},   {"name", "monotonic"},
             {"uid", trace.clock_uuid}, {"frequency", second}, {"origin", "unix-epoch"}};
  clock["offset-from-origin"] = {{"seconds", (trace.clock_offset_ns - cycles) / giga},
                                 {"cycles", cycles}};
  return fragment({{"type", "preamble"}, {"version", 2}, {"uuid", trace.uuid}}) +
         fragment(trace_class) + fragment(clock);
}

std::string stream_fragment(uint32_t stream_class, const std::vector<Field>& contexts) {
  Json stream{
      {"type", "data-stream-class"}, {"id", stream_class}, {"default-clock-class-id", "monotonic"}};
  stream["packet-context-field-class"] = structure_class(
      {header_member("timestamp_begin", 64, "default-clock-timestamp"),
       header_member("timestamp_end", 64, "packet-end-default-clock-timestamp"),
       header_member("content_size", 64, "packet-content-length"),
       header_member("packet_size", 64, "packet-total-length"),
       header_member("packet_seq_num", 64, "packet-sequence-number"),
       header_member("events_discarded", 64, "discarded-event-record-counter-snapshot"),
       member("cpu_id", number_class("unsigned-integer", 32))});
  stream["event-record-header-field-class"] = event_header();
  if (!contexts.empty()) stream["event-record-common-context-field-class"] = fields_class(contexts);
  return fragment(stream);
}

std::string event_fragment(uint32_t stream_class, uint32_t id, const Schema& schema,
                           bool with_level) {
  constexpr std::array levels{"emergency",      "alert",         "critical",     "error",
                              "warning",        "notice",        "info",         "debug:system",
                              "debug:program",  "debug:process", "debug:module", "debug:unit",
                              "debug:function", "debug:line",    "debug"};
  Json event{{"type", "event-record-class"},
             {"name", schema.name},
             {"id", id},
             {"data-stream-class-id", stream_class},
             {"payload-field-class", fields_class(schema.fields)}};
  if (with_level && static_cast<size_t>(schema.level) < levels.size())
    event["attributes"]["lttng.org,2009"]["log-level"] = levels[schema.level];
  return fragment(event);
}

}  // namespace

const MetadataWriter ctf_2{trace_fragments, stream_fragment, event_fragment};

}  // namespace tracer::ctf
