#include "lib/ctf/read/trace_class.h"

#include <charconv>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/ctf/read/metadata_file.h"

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
                        !id.sets_clock && time.sets_clock && time.slot == slot::none &&
                        !id.is_unusual && !time.is_unusual;
  const bool is_packed =
      header.alignment >= std::max(8U, compact.alignment) && id.size % compact.alignment == 0;
  if (!is_plain || !is_packed || id.size + time.size > 64) return {};
  return {header.alignment, id.size, time.size, variant.choices[0].tags->high + 1};
}

bool sets_clock(const Node& node) {
  return node.sets_clock || std::ranges::any_of(node.children, sets_clock);
}

void note_roles(const Node& node, StreamClass& stream) {
  if (node.slot < slot::first_free) stream.role_bits.at(node.slot) = node.size;
  for (const Node& child : node.children) note_roles(child, stream);
}

Scope compile_body(const Metadata& metadata, EventClass& event, size_t& budget) {
  LayoutCompiler compiler(metadata, event.stream->scope, budget);
  compiler.scope.ambiguity.clear();
  compiler.compile(Part::event_context, event.declaration->context.get(), event.context);
  compiler.compile(Part::fields, event.declaration->fields.get(), event.fields);
  return std::move(compiler.scope);
}

struct CachePlaces {
  std::mutex mutex;
  std::vector<uint32_t> free;
  uint32_t count = 0;
  uint64_t serials = 0;
} cache_places;

void take_cache_place(EventClass& event) {
  auto& [mutex, free, count, serials] = cache_places;
  const std::lock_guard lock(mutex);
  if (free.empty()) free.push_back(count++);
  event.place = free.back();
  event.serial = ++serials;
  free.pop_back();
}

}  // namespace

EventClass::~EventClass() {
  if (serial == 0) return;
  const std::lock_guard lock(cache_places.mutex);
  cache_places.free.push_back(place);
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
  for (const Clock& clock : metadata_.clocks) {
    if (!clocks_.emplace(clock.name, &clock).second)
      metadata_.warn(
          fmt::format("two clocks are named {}; the first is used", in_quotes(clock.name)));
  }
  LayoutCompiler compiler(metadata_, {}, budget_);
  compiler.compile(Part::packet_header, metadata_.packet_header.get(), packet_header_);
  header_slots_ = compiler.scope.slots;
  for (const StreamType& stream : metadata_.streams) add_stream(stream, compiler.scope);
  if (streams_.empty()) add_stream({}, compiler.scope);
  if (streams_.size() > 1 && streams_.begin()->second.role_bits[slot::stream_class] == 0)
    metadata_.warn("packets do not say which of the streams they are of; the first is used");
  size_t trial_budget = max_nodes;
  for (const EventType& event : metadata_.events) add_event(event, trial_budget);
  for (auto& [id, stream] : streams_) {
    for (const auto& [event_id, event] : stream.events) {
      if (event_id > 4 * stream.events.size() + 64) break;
      stream.dense.resize(event_id + 1);
      stream.dense.back() = event.get();
    }
  }
}

Clock TraceClass::clock_named(const std::string& name, bool is_used) {
  if (name.empty() && is_used && clocks_.size() > 1)
    metadata_.warn("timestamps do not say which of the clocks they are of; none is used");
  const auto found = name.empty() && clocks_.size() == 1 ? clocks_.begin() : clocks_.find(name);
  if (found == clocks_.end()) return {};
  if (found->second->frequency == 0) fail("clock {} has a frequency of 0", in_quotes(name));
  return *found->second;
}

void TraceClass::add_stream(const StreamType& declaration, const Scope& after_header) {
  const uint64_t id = declaration.id;
  const auto [place, is_new] = streams_.try_emplace(id);
  if (!is_new)
    return metadata_.warn(fmt::format("two streams have the id {}; the first is used", id));
  StreamClass& stream = place->second;
  LayoutCompiler compiler(metadata_, after_header, budget_);
  compiler.compile(Part::packet_context, declaration.packet_context.get(), stream.packet_context);
  compiler.compile(Part::event_header, declaration.event_header.get(), stream.event_header);
  compiler.compile(Part::stream_context, declaration.event_context.get(), stream.event_context);
  stream.trace = this;
  stream.id = id;
  stream.scope = std::move(compiler.scope);
  if (!stream.scope.ambiguity.empty()) metadata_.warn(stream.scope.ambiguity);
  note_roles(packet_header_, stream);
  note_roles(stream.packet_context, stream);
  for (const Node& field : stream.packet_context.children)
    stream.has_own_packet_fields |= field.slot >= slot::first_free;
  stream.has_time = sets_clock(stream.event_header) || stream.role_bits[slot::time_begin] != 0;
  stream.clock = clock_named(declaration.clock.empty() ? stream.scope.clock : declaration.clock,
                             stream.has_time);
  stream.compact = find_compact(stream.event_header);
}

void TraceClass::add_event(const EventType& declaration, size_t& trial_budget) {
  const std::string& name = declaration.name;
  if (!declaration.stream_id && streams_.size() > 1)
    metadata_.warn(fmt::format("{} does not name its stream; the first is used", in_quotes(name)));
  const auto stream = streams_.find(declaration.stream_id.value_or(streams_.begin()->first));
  if (stream == streams_.end()) return;  // so no packet can have it
  const auto make = [&] {
    auto event = std::make_unique<EventClass>();
    event->name = name;
    event->stream = &stream->second;
    event->declaration = &declaration;
    return event;
  };
  if (const auto [known, is_new] = stream->second.events.emplace(declaration.id, make()); !is_new) {
    metadata_.warn(fmt::format("{0} and {1} both have the id {2}; all such events are read as {0}",
                               in_quotes(known->second->name), in_quotes(name), declaration.id));
  }
  const auto has_variant = [](const TypePointer& part) { return part && part->has_variant; };
  if (trial_budget == 0 || !(has_variant(declaration.context) || has_variant(declaration.fields)))
    return;
  // Only a layout knows a variant's tag.
  try {
    const std::string ambiguity = compile_body(metadata_, *make(), trial_budget).ambiguity;
    if (!ambiguity.empty()) metadata_.warn(fmt::format("in {}, {}", in_quotes(name), ambiguity));
  } catch (const Error&) {
    trial_budget -= std::min<size_t>(trial_budget, 1000);  // its first event will say what is wrong
  }
}

bool TraceClass::compile(EventClass& event) const {
  const std::lock_guard lock(compiling_);
  if (event.is_compiled || !event.error.empty()) return event.is_compiled;
  try {
    const Scope scope = compile_body(metadata_, event, budget_);
    event.slots = scope.slots;
    event.max_alignment = scope.max_alignment;
    event.needs_headers = scope.refers_to_headers || event.stream->has_own_packet_fields;
    take_cache_place(event);
    event.is_compiled = true;
  } catch (const Error& error) {
    event.error = error.what();
  }
  return event.is_compiled;
}

}  // namespace tracer::ctf
