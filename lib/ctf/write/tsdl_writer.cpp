#include <fmt/format.h>

#include "lib/base/time.h"
#include "lib/ctf/write/metadata_writer.h"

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

// Readers drop one leading underscore, which keeps a name such as "struct" from being a keyword.
std::string identifier(const std::string& plain) {
  const bool underscore_makes_keyword =
      plain == "Bool" || plain == "Complex" || plain == "Imaginary";
  return underscore_makes_keyword ? plain : "_" + plain;
}

std::string element_type(const Field& field) {
  if (field.shape == TRACER_SHAPE_STRING) return "string";
  if (field.is_float()) {
    const bool wide = field.type == TRACER_TYPE_F64;
    return fmt::format("floating_point {{ exp_dig = {}; mant_dig = {}; align = 8; }}",
                       wide ? 11 : 8, wide ? 53 : 24);
  }
  std::string integer = fmt::format(
      "integer {{ size = {}; align = 8; signed = {};{}{} }}", 8 * field.element_size(),
      field.is_signed(), is_hexadecimal(field) ? " base = 16;" : "",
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
  std::string text = "struct {\n";
  for (const auto& [field, name, length_name] : name_fields(fields)) {
    std::string suffix;
    if (field.shape == TRACER_SHAPE_ARRAY) suffix = fmt::format("[{}]", field.length);
    if (field.shape == TRACER_SHAPE_SEQUENCE) {
      text += fmt::format("\t\tuint32_t {};\n", identifier(length_name));
      suffix = fmt::format("[{}]", identifier(length_name));
    }
    text += fmt::format("\t\t{} {}{};\n", element_type(field), identifier(name), suffix);
  }
  return text + "\t}";
}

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

}  // namespace

const MetadataWriter ctf_1_8{describe_trace, describe_stream_class, describe_event};

}  // namespace tracer::ctf
