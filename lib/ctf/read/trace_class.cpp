#include "lib/ctf/read/trace_class.h"

#include <atomic>
#include <charconv>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ctf/tsdl/parser.h"

namespace tracer::ctf {
namespace {

constexpr size_t max_nodes = 1U << 19U;

std::string uuid_bytes(std::string text) {
  std::erase(text, '-');
  std::string bytes;
  for (size_t at = 0; text.size() == 32 && at < text.size(); at += 2) {
    uint8_t byte = 0;
    if (std::from_chars(&text[at], &text[at + 2], byte, 16).ec != std::errc()) return "";
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

CompactHeader find_compact(const Node& header) {
  if (header.children.size() != 2) return {};
  const Node& id = header.children[0];
  const Node& variant = header.children[1];
  if (id.slot != slot::event_id || variant.source != id.slot || variant.choices.empty()) return {};
  const Node& compact = variant.children[variant.choices[0].child];
  if (variant.choices[0].tags->low != 0 || compact.kind != Kind::structure ||
      compact.children.size() != 1)
    return {};
  const Node& time = compact.children[0];
  const bool is_plain = !id.is_big_endian && !time.is_big_endian && !id.is_signed &&
                        !id.sets_clock && time.sets_clock && time.slot == slot::none;
  const bool is_packed =
      header.alignment >= std::max(8U, compact.alignment) && id.size % compact.alignment == 0;
  if (!is_plain || !is_packed || id.size + time.size > 64) return {};
  return {header.alignment, id.size, time.size, variant.choices[0].tags->high + 1};
}

bool sets_clock(const Node& node) {
  return node.sets_clock || std::ranges::any_of(node.children, sets_clock);
}

}  // namespace

size_t new_cache_slot() {
  static std::atomic<size_t> next = 0;
  return next++;
}

std::vector<const Node*> EventClass::contexts() const {
  std::vector<const Node*> all;
  for (const Node* part : {&stream->packet_context, &stream->event_context, &context}) {
    for (const Node& field : part->children) {
      if (field.slot >= slot::first_free) all.push_back(&field);
    }
  }
  return all;
}

bool StreamClass::is_state_dump() const { return id == 0 && trace->is_ours(); }

TraceClass::TraceClass(std::string_view bytes)
    : metadata_(parse_metadata(bytes)), budget_(max_nodes), uuid_(uuid_bytes(metadata_.uuid)) {
  LayoutCompiler compiler(metadata_, {}, slot::first_free, budget_);
  compiler.compile(Part::packet_header, metadata_.packet_header.get(), packet_header_);
  header_slots_ = compiler.slots();
  for (const StreamType& stream : metadata_.streams) add_stream(stream, compiler);
  if (streams_.empty()) add_stream({}, compiler);
  for (const EventType& event : metadata_.events) add_event(event);
  for (auto& [id, stream] : streams_) {
    for (const auto& [event_id, event] : stream.events) {
      if (event_id > 4 * stream.events.size() + 64) break;
      stream.dense.resize(event_id + 1);
      stream.dense.back() = event.get();
    }
  }
}

Clock TraceClass::clock_named(const std::string& name) const {
  for (const Clock& clock : metadata_.clocks) {
    if (clock.name != name && !(name.empty() && metadata_.clocks.size() == 1)) continue;
    if (clock.frequency == 0) fail("clock {} has a frequency of 0", in_quotes(name));
    return clock;
  }
  return {};
}

void TraceClass::add_stream(const StreamType& declaration, const LayoutCompiler& after_header) {
  const uint64_t id = declaration.id;
  const auto [place, is_new] = streams_.try_emplace(id);
  if (!is_new) fail("two streams have the id {}", id);
  StreamClass& stream = place->second;
  LayoutCompiler compiler = after_header;
  compiler.compile(Part::packet_context, declaration.packet_context.get(), stream.packet_context);
  compiler.compile(Part::event_header, declaration.event_header.get(), stream.event_header);
  compiler.compile(Part::stream_context, declaration.event_context.get(), stream.event_context);
  stream.trace = this;
  stream.id = id;
  stream.parts = compiler.parts();
  stream.slots = compiler.slots();
  for (const Node* part : {&packet_header_, &stream.packet_context}) {
    for (const Node& field : part->children) {
      if (field.slot < slot::first_free) stream.role_bits.at(field.slot) = field.size;
      stream.has_own_packet_fields |= field.slot >= slot::first_free && part != &packet_header_;
    }
  }
  stream.has_time = sets_clock(stream.event_header) || stream.role_bits[slot::time_begin] != 0;
  stream.clock = clock_named(compiler.clock());
  stream.compact = find_compact(stream.event_header);
}

void TraceClass::add_event(const EventType& declaration) {
  const auto stream = streams_.find(declaration.stream_id.value_or(streams_.begin()->first));
  if (stream == streams_.end()) return;  // so no packet can have it
  auto event = std::make_unique<EventClass>();
  event->name = declaration.name;
  event->stream = &stream->second;
  event->declaration = &declaration;
  stream->second.events.emplace(declaration.id, std::move(event));
}

bool TraceClass::compile(EventClass& event) const {
  if (event.is_compiled || !event.error.empty()) return event.is_compiled;
  try {
    LayoutCompiler compiler(metadata_, event.stream->parts, event.stream->slots, budget_);
    compiler.compile(Part::event_context, event.declaration->context.get(), event.context);
    compiler.compile(Part::fields, event.declaration->fields.get(), event.fields);
    event.slots = compiler.slots();
    event.is_compiled = true;
  } catch (const Error& error) {
    event.error = error.what();
  }
  return event.is_compiled;
}

}  // namespace tracer::ctf
