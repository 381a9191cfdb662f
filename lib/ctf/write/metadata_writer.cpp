#include "lib/ctf/write/metadata_writer.h"

#include <fmt/format.h>

#include <cctype>
#include <set>
#include <utility>

#include "lib/base/time.h"

namespace tracer::ctf {
namespace {

constexpr std::string_view common_types = R"(/* CTF 1.8 */

typealias integer { size = 8; align = 8; signed = false; } := uint8_t;
typealias integer { size = 32; align = 8; signed = false; } := uint32_t;
typealias integer { size = 64; align = 8; signed = false; } := uint64_t;

)";

constexpr std::string_view headers = R"(
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64_t;

struct packet_context {
	time64_t timestamp_begin;
	time64_t timestamp_end;
	uint64_t content_size;
	uint64_t packet_size;
	uint64_t packet_seq_num;
	uint64_t events_discarded;
	uint32_t cpu_id;
};

struct event_header {
	enum : integer { size = 12; align = 1; signed = false; } { compact = 0 ... 4094, extended = 4095 } id;
	variant <id> {
		struct {
			integer { size = 20; align = 1; signed = false; map = clock.monotonic.value; } timestamp;
		} compact;
		struct {
			integer { size = 20; align = 1; signed = false; } id;
			integer { size = 64; align = 1; signed = false; map = clock.monotonic.value; } timestamp;
		} extended;
	} v;
} align(8);
)";

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ') {
      result += fmt::format("\\{:03o}", byte);
      continue;
    }
    if (character == '"' || character == '\\') result += '\\';
    result += character;
  }
  return result + '"';
}

std::string escaped_name(std::string_view name) {
  std::string plain;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    plain += isalnum(byte) != 0 || byte == '_' ? std::string(1, character)
                                               : fmt::format("_{:02x}", byte);
  }
  return plain;
}

// Readers drop one leading underscore, which keeps a name such as "struct" from being a keyword.
std::string identifier(const std::string& plain) {
  const bool underscore_makes_keyword =
      plain == "Bool" || plain == "Complex" || plain == "Imaginary";
  return underscore_makes_keyword ? plain : "_" + plain;
}

// The identifiers of one structure. Babeltrace compares each with the earlier ones after those have
// lost their underscore, so it refuses the whole trace if the field "a" follows the field "_a".
class Identifiers {
 public:
  // In the fields' order.
  std::string for_field(std::string_view name) {
    std::string plain = escaped_name(name);
    while (clashes_with_earlier(plain)) plain += '_';
    return take(plain);
  }

  // After all fields, so that it is the length that gives way, wherever it stands.
  std::string for_length(const std::string& sequence) {
    std::string plain = escaped_name("_" + sequence + "_length");
    while (clashes_with_earlier(plain) || taken_.contains(plain.substr(1))) plain += '_';
    return take(plain);
  }

 private:
  [[nodiscard]] bool clashes_with_earlier(const std::string& plain) const {
    return taken_.contains(plain) || taken_.contains("_" + plain);
  }

  std::string take(const std::string& plain) { return identifier(*taken_.insert(plain).first); }

  std::set<std::string> taken_;
};

std::string element_type(const Field& field) {
  if (field.shape == TRACER_SHAPE_STRING) return "string";
  if (field.is_float()) {
    const bool wide = field.type == TRACER_TYPE_F64;
    return fmt::format("floating_point {{ exp_dig = {}; mant_dig = {}; align = 8; }}",
                       wide ? 11 : 8, wide ? 53 : 24);
  }
  const bool hex = field.type == TRACER_TYPE_HEX || field.type == TRACER_TYPE_POINTER ||
                   field.type == TRACER_TYPE_BYTE;
  std::string integer = fmt::format(
      "integer {{ size = {}; align = 8; signed = {};{}{} }}", 8 * field.element_size(),
      field.is_signed(), hex ? " base = 16;" : "",
      field.type == TRACER_TYPE_CHAR && field.shape != TRACER_SHAPE_SCALAR ? " encoding = UTF8;"
                                                                           : "");
  if (field.labels.empty()) return integer;

  std::vector<std::string> labels;
  for (const Label& label : field.labels) {
    labels.push_back(field.is_signed() ? fmt::format("{} = {}", literal(label.name), label.value)
                                       : fmt::format("{} = {}", literal(label.name),
                                                     static_cast<uint64_t>(label.value)));
  }
  return fmt::format("enum : {} {{ {} }}", integer, fmt::join(labels, ", "));
}

std::string structure(const std::vector<Field>& fields) {
  Identifiers identifiers;
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(identifiers.for_field(field.name));

  std::string text = "struct {\n";
  for (size_t index = 0; index < fields.size(); ++index) {
    const Field& field = fields[index];
    std::string suffix;
    if (field.shape == TRACER_SHAPE_ARRAY) suffix = fmt::format("[{}]", field.length);
    if (field.shape == TRACER_SHAPE_SEQUENCE) {
      const std::string length = identifiers.for_length(field.name);
      text += fmt::format("\t\tuint32_t {};\n", length);
      suffix = fmt::format("[{}]", length);
    }
    text += fmt::format("\t\t{} {}{};\n", element_type(field), names[index], suffix);
  }
  return text + "\t}";
}

std::string uuid_text(const Uuid& uuid) {
  std::string text = fmt::format("{:02x}", fmt::join(uuid, ""));
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  return text;
}

}  // namespace

std::string describe_trace(const TraceDescription& trace) {
  std::string text(common_types);
  text += fmt::format(R"(trace {{
	major = 1;
	minor = 8;
	uuid = "{}";
	byte_order = le;
	packet.header := struct {{
		uint32_t magic;
		uint8_t uuid[16];
		uint32_t stream_id;
		uint64_t stream_instance_id;
	}};
}};

env {{
)",
                      uuid_text(trace.uuid));
  for (const auto& [key, value] : trace.environment) {
    const auto* number = std::get_if<int64_t>(&value);
    text += fmt::format("\t{} = {};\n", key,
                        number != nullptr ? std::to_string(*number) : literal(std::get<0>(value)));
  }
  text += fmt::format(R"(}};

clock {{
	name = "monotonic";
	uuid = {};
	description = "Monotonic Clock";
	freq = {};
	offset = {};
	absolute = true;
}};
)",
                      literal(trace.clock_uuid), second, trace.clock_offset_ns);
  return text.append(headers);
}

std::string describe_stream_class(uint32_t stream_class, const std::vector<Field>& contexts) {
  return fmt::format(R"(
stream {{
	id = {};
	event.header := struct event_header;
	packet.context := struct packet_context;
{}}};
)",
                     stream_class,
                     contexts.empty() ? "" : "\tevent.context := " + structure(contexts) + ";\n");
}

std::string describe_event(uint32_t stream_class, uint32_t id, const Schema& schema,
                           bool with_level) {
  return fmt::format(R"(
event {{
	name = {};
	id = {};
	stream_id = {};
{}	fields := {};
}};
)",
                     literal(schema.name), id, stream_class,
                     with_level ? fmt::format("\tloglevel = {};\n", schema.level) : "",
                     structure(schema.fields));
}

void extend_shape(ring::RecordShape& shape, const Field& field) {
  if (field.shape == TRACER_SHAPE_SCALAR) {
    shape.trailing += field.element_size();
  } else if (field.shape == TRACER_SHAPE_ARRAY) {
    shape.trailing += field.element_size() * field.length;
  } else if (field.shape == TRACER_SHAPE_STRING) {
    shape.steps.push_back({std::exchange(shape.trailing, 0), 0});
  } else {
    shape.trailing += sizeof(uint32_t);
    shape.steps.push_back({std::exchange(shape.trailing, 0), field.element_size()});
  }
}

ring::RecordShape shape_of(uint32_t id, const std::vector<Field>& contexts, const Schema& schema) {
  ring::RecordShape shape{id, {}, 0};
  for (const auto* fields : {&contexts, &schema.fields}) {
    for (const Field& field : *fields) extend_shape(shape, field);
  }
  return shape;
}

}  // namespace tracer::ctf
