#pragma once

#include <string>
#include <variant>
#include <vector>

#include "lib/ctf/model/packet_format.h"
#include "lib/ring/record_shapes.h"
#include "lib/schema/schema.h"

namespace tracer::ctf {

struct TraceDescription {
  Uuid uuid{};
  std::string clock_uuid;
  int64_t clock_offset_ns = 0;  // from the epoch to the clock's zero
  std::vector<std::pair<std::string, std::variant<std::string, int64_t>>> environment;
};

// Gives the text of a metadata file, in parts that are appended as a trace grows. Both versions
// describe the same bytes, with the same names.
struct MetadataWriter {
  std::string (*describe_trace)(const TraceDescription& trace);
  std::string (*describe_stream_class)(uint32_t stream_class, const std::vector<Field>& contexts);
  std::string (*describe_event)(uint32_t stream_class, uint32_t id, const Schema& schema,
                                bool with_level);
};
extern const MetadataWriter ctf_1_8;
extern const MetadataWriter ctf_2;

// As readers see it. A sequence comes after a field with its length.
struct NamedField {
  const Field& field;
  std::string name;
  std::string length_name = {};
};
std::vector<NamedField> name_fields(const std::vector<Field>& fields);
bool is_hexadecimal(const Field& field);
std::string uuid_text(const Uuid& uuid);

// The layout that describe_event promises, as the ring's reader checks it.
ring::RecordShape shape_of(uint32_t id, const std::vector<Field>& contexts, const Schema& schema);
void extend_shape(ring::RecordShape& shape, const Field& field);

}  // namespace tracer::ctf
