#include "lib/ctf/read/event_decoder.h"

namespace tracer::ctf {

// For the lengths and tags that they hold, and the packet's own fields.
bool EventDecoder::decode_headers(const Record& event) {
  const StreamClass& stream = *event.type->stream;
  in_.position = 0;
  in_.steps_left += steps_for(0);
  if (!in_.skip(stream.trace->packet_header()) || !in_.step(stream.packet_context.alignment, 0))
    return false;
  for (const Node& field : stream.packet_context.children) {
    if (field.fixed_bits != Node::varies) in_.steps_left += 32 * field.fixed_bits;
    if (!(field.slot < slot::first_free ? in_.skip(field) : in_.decode(field, values_)))
      return false;
  }
  in_.position = event.header_position;
  return in_.skip(stream.event_header);
}

const Contents& EventDecoder::decode(const Record& event) {
  const EventClass& type = *event.type;
  values_.clear();
  if (!in_.texts.empty()) in_.texts.clear();
  if (in_.slots.size() < type.slots) in_.slots.resize(type.slots);
  in_.packet = event.packet;
  in_.end = event.end_position;
  in_.steps_left =
      std::min(steps_for(event.end_position - event.body_position), max_steps_in_event);
  bool fits = !type.needs_headers || decode_headers(event);
  in_.position = event.body_position;
  fits = fits && in_.decode_members(type.stream->event_context, values_) &&
         in_.decode_members(type.context, values_);
  const size_t contexts = values_.size();
  fits = fits && in_.decode_members(type.fields, values_);
  error = fits ? nullptr : in_.error;
  const Value* first = values_.data();
  return contents_ =
             fits ? Contents{{first, first + contexts}, {first + contexts, first + values_.size()}}
                  : Contents();
}

}  // namespace tracer::ctf
