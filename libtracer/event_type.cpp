#include "libtracer/event_type.h"

#include <utility>

#include "lib/schema/field_types.h"
#include "libtracer/emit.h"
#include "libtracer/rcu.h"

namespace tracer::library {
namespace {

constexpr tracer_field span_id_field{"span_id", nullptr, 0, TRACER_TYPE_U64, TRACER_SHAPE_SCALAR};

template <typename Visit>
void for_each_field(const tracer_event& event, Visit visit) {
  if (event.role != TRACER_ROLE_EVENT) visit(span_id_field);
  for (const tracer_field& field : std::span(event.fields, event.field_count)) visit(field);
}

void destroy_targets(void* object) {
  static_cast<Targets*>(object)->all.release();
  destroy<Targets>(object);
}

}  // namespace

bool EventType::encode_schema(const tracer_event& event, Bytes& schema) {
  if (event.size < sizeof event || event.version != TRACER_EVENT_VERSION ||
      event.field_count > TRACER_MAX_FIELDS) {
    return false;
  }
  application::Encoder out(schema);
  const auto field_count = event.field_count + (event.role != TRACER_ROLE_EVENT ? 1 : 0);
  out.text(event.name).value(event.level).value(static_cast<uint8_t>(event.role));
  out.value(static_cast<uint8_t>(field_count));
  bool understood = true;
  for_each_field(event, [&](const tracer_field& field) {
    understood &= field.type < field_types.size() && field.shape <= TRACER_SHAPE_SEQUENCE;
    uint32_t label_count = 0;
    while (field.labels != nullptr && field.labels[label_count].name != nullptr) ++label_count;
    out.text(field.name).value(static_cast<uint8_t>(field.type));
    out.value(static_cast<uint8_t>(field.shape)).value(field.length).value(label_count);
    for (const tracer_label& label : std::span(field.labels, label_count)) {
      out.text(label.name).value(label.value);
    }
  });
  return understood && !schema.failed() && schema.size() < application::max_message_size / 2;
}

EventType* EventType::create_for(const tracer_event& event, const Bytes& schema) {
  auto* type = create<EventType>();
  if (type == nullptr) return nullptr;
  type->schema = schema;
  type->role = event.role;
  uint16_t scalar_bytes = 0;
  for_each_field(event, [&](const tracer_field& field) {
    const uint8_t size = field_types[field.type].size;
    if (field.shape == TRACER_SHAPE_SCALAR) {
      scalar_bytes += size;
    } else {
      type->steps.push_back(
          {std::exchange(scalar_bytes, 0), static_cast<uint8_t>(field.shape), size, field.length});
    }
  });
  type->steps.push_back({scalar_bytes, TRACER_SHAPE_SCALAR, 0, 0});
  if (!type->steps.failed()) {
    type->text_at = type->steps[0].scalar_bytes;
    return type;
  }
  type->steps.release();
  destroy<EventType>(type);
  return nullptr;
}

void EventType::retarget(uint32_t link, std::span<const Target> wanted) {
  const auto is_links = [link](const Target& target) { return target.link == link; };
  const Targets& old = targets();
  if (wanted.empty() && std::ranges::none_of(old.all, is_links)) return;

  // If memory runs out the event is disabled, which is safe: no old target stays.
  auto* next = create<Targets>();
  if (next != nullptr) {
    next->all.append(old.all.data(), old.all.size());
    next->all.erase_if(is_links);
    next->all.append(wanted.data(), wanted.size());
    next->type = this;
    store_relaxed(shortcut, choose_route(*next));
  }
  if (&old != &no_targets) retire(const_cast<Targets*>(&old), destroy_targets);
  store_release(plan, next != nullptr ? next : &no_targets);
  for (tracer_event* event : descriptors) {
    store_release(event->enabled, targets().all.empty() ? nullptr : this);
  }
}

void EventType::add_descriptor(tracer_event& event) {
  if (descriptors.push_back(&event) && !targets().all.empty()) store_release(event.enabled, this);
}

}  // namespace tracer::library
