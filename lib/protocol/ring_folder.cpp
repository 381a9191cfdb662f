#include "lib/protocol/ring_folder.h"

#include "lib/base/error.h"
#include "lib/protocol/application.h"

namespace tracer::ring_folder {
namespace {

using application::Decoder;
using application::Encoder;

constexpr std::string_view format_name = "tracer rings ";
constexpr std::string_view format_version = "1\n";

// A ring file's own header is never believed, so format_version stands for its layout too.
static_assert(TRACER_RING_VERSION == 1 && sizeof(ring::Geometry) == 16 &&
                  sizeof(ring::RecordShape::Step) == 8,
              "raise format_version, and go on reading version 1");

enum class Kind : uint32_t { trace = 1, declaration = 2, rings = 3, state = 4 };

std::string framed(Kind kind, std::string_view body) {
  std::string bytes;
  Encoder(bytes).value(kind).text(body);
  return bytes;
}

ring::RecordShape decode_shape(Decoder& in) {
  ring::RecordShape shape;
  shape.id = in.value<uint32_t>();
  shape.trailing = in.value<uint32_t>();
  bool is_valid = shape.id < TRACER_ID_LIMIT && shape.trailing < 1U << 30U;
  for (auto left = in.value<uint32_t>(); left > 0 && !in.overran(); --left) {
    const auto step = shape.steps.emplace_back(in.value<ring::RecordShape::Step>());
    is_valid &= step.element_size == 0 || step.fixed >= sizeof(uint32_t);
  }
  if (!is_valid) fail("an event's layout is damaged");
  return shape;
}

Rings decode_rings(Decoder& in) {
  Rings rings{std::string(in.text()), in.value<uint32_t>(), in.value<ring::Geometry>(),
              in.value<uint64_t>()};
  if (!ring::is_valid(rings.geometry) || rings.name.empty() ||
      rings.name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    fail("a ring's name or size is damaged");
  }
  return rings;
}

}  // namespace

std::string encode_trace(const std::array<uint8_t, 16>& uuid, std::string_view metadata) {
  std::string body;
  Encoder(body).value(uuid).text(metadata);
  return fmt::format("{}{}{}", format_name, format_version, framed(Kind::trace, body));
}

std::string encode_declaration(uint32_t stream_class, std::string_view metadata,
                               const std::vector<ring::RecordShape>& shapes) {
  std::string body;
  Encoder out(body);
  out.value(stream_class).text(metadata).value(static_cast<uint32_t>(shapes.size()));
  for (const ring::RecordShape& shape : shapes) {
    out.value(shape.id).value(shape.trailing).value(static_cast<uint32_t>(shape.steps.size()));
    for (const ring::RecordShape::Step& step : shape.steps) out.value(step);
  }
  return framed(Kind::declaration, body);
}

std::string encode_rings(const Rings& rings) {
  std::string body;
  Encoder(body)
      .text(rings.name)
      .value(rings.stream_class)
      .value(rings.geometry)
      .value(rings.created);
  return framed(Kind::rings, body);
}

std::string encode_state(const StateEvent& event) {
  std::string body;
  Encoder(body).value(event.id).value(event.time).text(event.fields);
  return framed(Kind::state, body);
}

void Contents::read_description(std::string_view bytes) {
  if (!bytes.starts_with(format_name)) fail("it does not describe rings");
  bytes.remove_prefix(format_name.size());
  if (!bytes.starts_with(format_version))
    fail("a later version of tracer wrote it; upgrade this one");
  read_records(bytes.substr(format_version.size()));
  if (metadata.empty()) fail("it is cut short");
}

void Contents::read_records(std::string_view bytes) {
  for (Decoder records(bytes);;) {
    const auto kind = records.value<Kind>();
    Decoder in(records.text());
    if (records.overran()) return;
    if (kind == Kind::trace) {
      uuid = in.value<decltype(uuid)>();
      metadata = in.text();
    } else if (kind == Kind::declaration) {
      const auto stream_class = in.value<uint32_t>();
      metadata += in.text();
      for (auto left = in.value<uint32_t>(); left > 0 && !in.overran(); --left) {
        shapes[stream_class].push_back(decode_shape(in));
      }
    } else if (kind == Kind::rings) {
      rings.push_back(decode_rings(in));
    } else if (kind == Kind::state) {
      state.push_back({in.value<uint32_t>(), in.value<uint64_t>(), std::string(in.text())});
    }
    if (in.overran()) fail("a record is damaged");
  }
}

}  // namespace tracer::ring_folder
