#include "lib/ctf/read/file_cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace tracer::ctf {
namespace {

uint64_t low_bits(uint64_t value, unsigned bits) { return value & UINT64_MAX >> (64 - bits); }

}  // namespace

FileCursor::FileCursor(const TraceClass& trace, std::string_view bytes, std::string path,
                       const ReadOptions& options, const Origin& origin,
                       const StreamHistory& history)
    : earliest_usual_ns_(std::max(options.begin_ns, history.latest_ns)),
      end_ns_(options.end_ns),
      transform_(origin.transform),
      trace_(trace),
      bytes_(bytes),
      path_(std::move(path)),
      options_(options),
      history_(history),
      counts_loss_before_(trace.is_ours()) {
  decoder_.clock = history.clock;
  record_.machine = origin.machine;
}

StreamHistory FileCursor::history() const {
  StreamHistory history = history_;
  history.clock = decoder_.clock;
  return history;
}

void FileCursor::warn(uint64_t offset, std::string text) const {
  options_.warn({path_, offset, std::move(text)});
}

void FileCursor::seek(std::string_view index, const std::string& index_path) {
  Decoder decoder;
  const std::optional<Packet> first = read_packet(trace_, bytes_, 0, decoder);
  if (!first || first->stream->role_bits[slot::time_end] != 64) return;
  const auto offset = seek_by_index(trace_, bytes_, index, first->stream->clock, options_.begin_ns);
  if (!offset && !options_.is_growing)
    options_.warn({index_path, 0, "the index does not describe its stream, and is not used"});
  if (offset.value_or(0) == 0) return;
  next_offset_ = parsed_to_ = *offset;
  history_ = {};
}

// Only before the first that is wanted, after the last, or where time steps back.
bool FileCursor::accept_unusual_time() {
  const uint64_t time = record_.time_ns;
  if (time < history_.latest_ns) {
    warn(packet_.offset + event_position_ / 8,
         fmt::format("a timestamp steps back by {}", format_duration(history_.latest_ns - time)));
  }
  history_.latest_ns = time;
  earliest_usual_ns_ = std::max(options_.begin_ns, time);
  // A time past the packet's own end is damage, and says nothing about later events.
  if (time > end_ns_ && time <= packet_.end_ns().value_or(time)) {
    is_past_end_ = true;
    decoder_.end = 0;
  }
  return time >= options_.begin_ns && time <= end_ns_;
}

bool FileCursor::prepare(EventClass* type) {
  if (type == nullptr)
    return skip_packet(
        fmt::format("the metadata has no event with the id {}", decoder_.slots[slot::event_id]));
  if (!trace_.compile(*type))
    return skip_packet(
        fmt::format("{} is declared wrongly: {}", in_quotes(type->name), type->error));
  decoder_.slots.resize(std::max<size_t>(decoder_.slots.size(), type->slots));
  return true;
}

bool FileCursor::skip_packet(const std::string& error) {
  const uint64_t offset = packet_.offset + event_position_ / 8;
  if (!packet_.is_cut)
    warn(offset, fmt::format("an event is damaged: {}; the rest of its packet is skipped", error));
  decoder_.position = event_position_;
  leave_packet();
  return false;
}

void FileCursor::leave_packet() {
  if (stream_ == nullptr) return;
  parsed_to_ = packet_.offset + std::max<uint64_t>(1, decoder_.position / 8);
  decoder_.end = 0;
  stream_ = nullptr;
}

bool FileCursor::read_event() {
  Decoder& in = decoder_;
  const StreamClass& stream = *stream_;
  const CompactHeader& compact = stream.compact;
  event_position_ = in.position;

  const uint64_t start = (in.position + compact.alignment - 1) & -uint64_t{compact.alignment};
  const uint64_t header_end = start + compact.id_bits + compact.time_bits;
  uint64_t& id = in.slots[slot::event_id];
  bool is_compact = compact.ids != 0 && header_end <= in.end;
  if (is_compact) [[likely]] {
    const auto word = load_unaligned<uint64_t>(in.packet + start / 8);
    id = low_bits(word, compact.id_bits);
    is_compact = id < compact.ids;
    if (is_compact) [[likely]] {
      in.set_clock(word >> compact.id_bits, compact.time_bits);
      in.position = header_end;
    }
  }
  if (!is_compact && !in.skip(stream.event_header)) return skip_packet(in.error);

  EventClass* type = stream.event(id);
  if ((type == nullptr || !type->is_compiled || type->slots > in.slots.size()) && !prepare(type))
      [[unlikely]]
    return false;
  body_position_ = in.position;
  if (!in.skip(stream.event_context) || !in.skip(type->context) || !in.skip(type->fields))
      [[unlikely]]
    return skip_packet(in.error);
  if (in.position == event_position_) [[unlikely]]
    return skip_packet("it has no size");

  const uint64_t time = stream.clock.to_ns(in.clock);
  record_.type = type;
  record_.time_ns = time;
  record_.wall_ns = transform_(time + stream.clock.offset_ns);
  if (time < earliest_usual_ns_ || time > end_ns_) [[unlikely]]
    return accept_unusual_time();
  history_.latest_ns = earliest_usual_ns_ = time;
  return true;
}

// Two snapshots of one LTTng session may both hold a packet.
bool FileCursor::is_repeat(const Packet& packet) const {
  const auto number = packet.role(slot::sequence_number);
  return !has_new_packet_ && number && history_.sequence_number &&
         *number <= *history_.sequence_number &&
         packet.end_ns().value_or(UINT64_MAX) <= history_.packet_end_ns;
}

// Returns whether `record_` is now a loss.
bool FileCursor::count_losses() {
  const Clock& clock = packet_.stream->clock;
  const auto number = packet_.role(slot::sequence_number);
  const auto discarded = packet_.role(slot::discarded);
  const uint64_t begin = clock.to_ns(decoder_.clock);
  // A counter that fell has been damaged, or has begun again.
  const auto rise = [this](uint32_t role, uint64_t before) {
    const unsigned bits = packet_.stream->role_bits[role];
    const uint64_t difference = low_bits(packet_.roles[role] - before, bits);
    return bits == 64 && packet_.roles[role] < before ? 0 : difference;
  };
  uint64_t events = 0;
  uint64_t packets = 0;
  // Without the stream's beginning, nothing says when earlier losses were.
  if (discarded && (history_.discarded || (number.value_or(0) == 0 && packet_.offset == 0)))
    events = rise(slot::discarded, history_.discarded.value_or(0));
  if (number && history_.sequence_number)
    packets = std::max<uint64_t>(rise(slot::sequence_number, *history_.sequence_number), 1) - 1;
  const uint64_t since_ns =
      history_.discarded || history_.sequence_number ? history_.packet_end_ns : begin;
  history_.discarded = discarded;
  history_.sequence_number = number;
  history_.packet_end_ns = packet_.end_ns().value_or(begin);
  // Other tracers note the count when they close a packet, which is when the ring is full.
  if (!counts_loss_before_) lost_after_packet_ = std::exchange(events, 0);
  return offer_loss(events, packets, since_ns);
}

// The loss ends at the decoder's time. Returns whether there is one to report.
bool FileCursor::offer_loss(uint64_t events, uint64_t packets, uint64_t since_ns) {
  const Clock& clock = packet_.stream->clock;
  const uint64_t time = clock.to_ns(decoder_.clock);
  record_ = {nullptr,
             time,
             transform_(time + clock.offset_ns),
             record_.cpu,
             record_.machine,
             events,
             packets,
             std::min(since_ns, time)};
  return (events | packets) != 0 && time >= options_.begin_ns && time <= end_ns_;
}

void FileCursor::set_clock_from_packet() {
  const auto begin = packet_.role(slot::time_begin);
  const uint64_t end = packet_.roles[slot::time_end];
  if (!begin) return;
  if (stream_->role_bits[slot::time_end] == 64 && end != 0 && end < *begin) {
    warn(packet_.offset, "a packet's timestamp steps back: it ends before it begins");
    if (end >= decoder_.clock) return;  // so the beginning is what is wrong
  }
  decoder_.set_clock(*begin, stream_->role_bits[slot::time_begin]);
}

// A size that is too large hides packets, in what then seems to be padding or past the file's end.
void FileCursor::check_packet_size() {
  const bool is_past_file = std::exchange(packet_.size, 0) > bytes_.size() - packet_.offset;
  if (!is_past_file && packet_.role(slot::sequence_number)) return;  // a gap in those would show
  const uint64_t hidden = find_packet(trace_, bytes_.substr(0, next_offset_), parsed_to_);
  if (hidden < next_offset_ && !packet_.is_cut) warn(packet_.offset, "a packet's size is wrong");
  if (hidden == next_offset_ && is_past_file && !packet_.is_cut && !options_.is_growing)
    warn(packet_.offset, "the file ends inside this packet's padding");
  next_offset_ = hidden;
}

// Returns whether `record_` is now a loss.
bool FileCursor::open_packet() {
  const uint64_t offset = next_offset_;
  const std::optional<Packet> packet = read_packet(trace_, bytes_, offset, decoder_);
  if (!packet) {
    // The previous packet's size may be what is wrong.
    next_offset_ = parsed_to_ = find_packet(trace_, bytes_, std::min(parsed_to_, offset + 1));
    if (next_offset_ < bytes_.size() || !options_.is_growing) {
      warn(offset, fmt::format("a packet is damaged: {}; {}", decoder_.error,
                               next_offset_ < bytes_.size()
                                   ? fmt::format("reading goes on at offset {}", next_offset_)
                                   : "no other follows"));
    }
    decoder_.end = 0;
    return false;
  }
  packet_ = *packet;
  stream_ = packet_.stream;
  next_offset_ = offset + std::min(packet_.size, bytes_.size() - offset);
  set_clock_from_packet();
  if (is_repeat(packet_)) {
    leave_packet();
    return false;
  }
  has_new_packet_ = true;
  const uint64_t begin_ns = stream_->clock.to_ns(decoder_.clock);
  if (packet_.role(slot::time_begin) &&
      begin_ns < std::max(history_.latest_ns, history_.packet_end_ns)) {
    warn(offset, fmt::format("a packet's timestamp steps back by {}",
                             format_duration(std::max(history_.latest_ns, history_.packet_end_ns) -
                                             begin_ns)));
  }
  if (packet_.is_cut && !options_.is_growing)
    warn(offset, "the file ends inside this packet; its whole events are read");
  record_.cpu = packet_.role(slot::cpu) ? static_cast<int32_t>(packet_.roles[slot::cpu]) : -1;
  const bool has_loss = count_losses();
  if (packet_.end_ns().value_or(UINT64_MAX) < options_.begin_ns) leave_packet();
  return has_loss;
}

bool FileCursor::advance_slowly() {
  while (!is_past_end_) {
    if (decoder_.position < decoder_.end) {
      if (read_event()) return true;
      continue;
    }
    leave_packet();
    if (lost_after_packet_ != 0 && offer_loss(std::exchange(lost_after_packet_, 0), 0, UINT64_MAX))
      return true;
    if (packet_.size != 0) check_packet_size();
    if (next_offset_ >= bytes_.size()) return false;
    if (open_packet()) return true;
  }
  return false;
}

Contents FileCursor::contents(std::vector<Value>& storage) {
  const uint64_t resume_at = decoder_.position;
  const EventClass& type = *record_.type;
  storage.clear();
  const size_t packets_steps = decoder_.steps_left;
  decoder_.steps_left =
      std::min(steps_for(resume_at - body_position_ + packet_.events_position), max_steps_in_event);
  bool fits = true;
  if (stream_->has_own_packet_fields) {
    decoder_.position = packet_.context_position;
    fits = decoder_.step(stream_->packet_context.alignment, 0);
    for (const Node& field : stream_->packet_context.children) {
      fits = fits && (field.slot < slot::first_free ? decoder_.skip(field)
                                                    : decoder_.decode(field, storage));
    }
  }
  decoder_.position = body_position_;
  fits = fits && decoder_.decode_members(stream_->event_context, storage) &&
         decoder_.decode_members(type.context, storage);
  const size_t contexts = storage.size();
  fits = fits && decoder_.decode_members(type.fields, storage);
  decoder_.position = resume_at;
  decoder_.steps_left = packets_steps;
  if (!fits) {
    warn(packet_.offset + event_position_ / 8,
         fmt::format("an event's fields are left out: {}", decoder_.error));
    return {};
  }
  return {{storage.data(), storage.data() + contexts},
          {storage.data() + contexts, storage.data() + storage.size()}};
}

}  // namespace tracer::ctf
