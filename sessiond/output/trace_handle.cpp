#include "sessiond/output/trace_handle.h"

#include "lib/base/trace_clock.h"
#include "sessiond/output/trace_identity.h"

namespace tracer::sessiond {

TraceHandle::TraceHandle(ConsumerProcess& consumer, const TraceOrigin& origin, Domain domain)
    : link_(std::make_shared<TraceLink>(consumer, origin, domain)) {
  classes_[consumer::state_stream_class];
}

RingFolder* TraceHandle::ring_folder() const {
  return link_->domain() == Domain::user ? link_->origin().ring_folder.get() : nullptr;
}

void TraceHandle::publish(const std::string& declarations) {
  link_->declare(declarations);
  if (ring_folder() != nullptr) ring_folder()->describe(declarations);
}

void TraceHandle::declare_channel(uint32_t stream_class, std::vector<Field> contexts) {
  std::string declaration = ring_folder::encode_declaration(
      stream_class, writer_of(link_->origin()).describe_stream_class(stream_class, contexts), {});
  const std::lock_guard lock(layouts_mutex_);
  classes_[stream_class] = {std::move(contexts), {}, std::move(declaration)};
}

void TraceHandle::publish_channel(uint32_t stream_class) {
  std::string& unpublished = classes_.at(stream_class).unpublished;
  publish(unpublished);
  std::string().swap(unpublished);
}

void TraceHandle::forget_channel(uint32_t stream_class) {
  const std::lock_guard lock(layouts_mutex_);
  classes_.erase(stream_class);
}

void TraceHandle::declare_events(uint32_t stream_class, std::span<const Schema* const> events) {
  StreamClass& known = classes_.at(stream_class);
  std::string metadata;
  std::vector<ring::RecordShape> shapes;
  std::map<const Schema*, uint32_t> added;
  for (const Schema* event : events) {
    const auto id = static_cast<uint32_t>(known.ids.size() + added.size());
    if (known.ids.contains(event) || !added.emplace(event, id).second) continue;
    if (id == TRACER_ID_LIMIT) fail("a channel holds at most {} event types", TRACER_ID_LIMIT);
    metadata += writer_of(link_->origin())
                    .describe_event(stream_class, id, *event, link_->domain() == Domain::user);
    shapes.push_back(ctf::shape_of(id, known.contexts, *event));
  }
  if (added.empty()) return;
  const std::string declaration = ring_folder::encode_declaration(stream_class, metadata, shapes);
  if (known.unpublished.empty()) {
    publish(declaration);
  } else {
    known.unpublished += declaration;
  }
  const std::lock_guard lock(layouts_mutex_);
  known.ids.merge(added);
}

uint32_t TraceHandle::id_of(uint32_t stream_class, const Schema* event) const {
  const auto& ids = classes_.at(stream_class).ids;
  const auto found = ids.find(event);
  return found != ids.end() ? found->second : ids.size();
}

std::optional<TraceHandle::Layout> TraceHandle::layout_of(uint32_t stream_class,
                                                          uint32_t id) const {
  const std::lock_guard lock(layouts_mutex_);
  const auto known = classes_.find(stream_class);
  if (known == classes_.end()) return std::nullopt;
  for (const auto& [event, its_id] : known->second.ids) {
    if (its_id == id) return Layout{known->second.contexts, *event};
  }
  return std::nullopt;
}

void TraceHandle::declare_state(std::span<const StateEvent> events) {
  std::vector<const Schema*> schemas;
  for (const StateEvent& event : events) schemas.push_back(event.schema);
  declare_events(consumer::state_stream_class, schemas);
}

void TraceHandle::write_state(std::span<const StateEvent> events,
                              std::span<const Lifetime> lifetimes) {
  if ((events.empty() && !link_->origin().holds_rings) || link_->origin().tap) return;
  declare_state(events);
  std::vector<consumer::StateRecord> records;
  for (const StateEvent& event : events) {
    const Lifetime lifetime = lifetimes.empty() ? Lifetime() : lifetimes[records.size()];
    records.push_back({id_of(consumer::state_stream_class, event.schema), event.fields,
                       lifetime.since, lifetime.until});
  }
  link_->write_state(std::move(records));
}

std::function<void(std::span<const StateEvent>)> TraceHandle::state_writer(
    std::span<const Schema* const> kinds) {
  declare_events(consumer::state_stream_class, kinds);
  return [link = link_, ids = classes_.at(consumer::state_stream_class).ids](auto events) {
    std::vector<consumer::StateRecord> records;
    records.reserve(events.size());
    for (const StateEvent& event : events)
      records.push_back({ids.at(event.schema), event.fields, 0, 0});
    link->write_state(std::move(records));
  };
}

void TraceHandle::preserve_state(std::span<const StateEvent> events) {
  if (events.empty() || ring_folder() == nullptr) return;
  declare_state(events);
  std::string records;
  for (const StateEvent& event : events) {
    records += ring_folder::encode_state(
        {id_of(consumer::state_stream_class, event.schema), trace_time(), event.fields});
  }
  ring_folder()->add_state(records);
}

}  // namespace tracer::sessiond
