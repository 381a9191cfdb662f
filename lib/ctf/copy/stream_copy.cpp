#include "lib/ctf/copy/stream_copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::ctf {
namespace {

namespace fs = std::filesystem;

bool has_sized_packets(const StreamClass& stream) {
  return (stream.role_bits[slot::packet_size] | stream.role_bits[slot::content_size]) != 0;
}

// Chunks may have more streams than a process can have files open.
void append_to_file(const fs::path& path, std::string_view bytes) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || !write_at(file.get(), bytes, 0))
    fail_errno("cannot write {}", in_quotes(path.native()));
}

}  // namespace

void StreamCopy::add(const Record& record, const std::shared_ptr<const Source>& source,
                     const fs::path& folder, uint64_t earliest_ns) {
  if (source != source_ || record.packet != in_.packet || record.type == nullptr) end_packet();
  if (source != source_) source_ = source;
  if (std::exchange(folder_, source->file->folder.get()) != folder_) {
    file_ = folder / source->file->plain_name();
    file_size_ = 0;
  }
  if (record.type != nullptr) return add_event(record, earliest_ns);

  // Readers take a loss from the difference between two packets.
  if (numbers_.packet_seq_num == 0) {
    begin_packet(record, record.lost_since_ns);
    end_packet();
  }
  numbers_.events_discarded += record.lost_events;
  numbers_.packet_seq_num += record.lost_packets;
  begin_packet(record, record.time_ns);
  end_packet();
}

uint64_t StreamCopy::clock_after_header(const Record& event, uint64_t clock) {
  in_.clock = clock;
  in_.position = event.header_position;
  in_.end = event.end_position;
  in_.steps_left = max_steps_in_event;
  in_.skip(stream_->event_header);
  return in_.clock;
}

// LTTng's headers and ours have a second form, with the whole timestamp.
bool StreamCopy::append_long_header(const Record& event, uint64_t clock) {
  const Node& header = stream_->event_header;
  if (stream_->compact.ids == 0 || header.children[1].choices.size() != 2) return false;
  const auto [tags, option] = header.children[1].choices[1];
  const Node& extended = header.children[1].children[option];
  const std::vector<Node>& fields = extended.children;
  if (fields.size() != 2 || fields[0].slot != slot::event_id || !fields[1].sets_clock ||
      fields[1].size != 64)
    return false;
  out_.align(header.alignment);
  out_.append(header.children[0], tags->low);
  out_.align(extended.alignment);
  out_.append(fields[0], event.type->declaration->id);
  out_.append(fields[1], clock);
  return true;
}

void StreamCopy::add_event(const Record& event, uint64_t earliest_ns) {
  const EventClass& type = *event.type;
  const Clock& clock_class = type.stream->clock;
  if (stream_ == nullptr) begin_packet(event, std::max(event.time_ns, earliest_ns));
  const uint64_t clock = std::max(clock_after_header(event, clock_class.to_cycles(event.time_ns)),
                                  clock_class.to_cycles(earliest_ns));
  // A short timestamp may not reach across the events that were left out.
  bool keeps_header = clock_after_header(event, clock_) == clock;
  if (!keeps_header && !append_long_header(event, clock)) {
    if (!has_sized_packets(*stream_) || stream_->role_bits[slot::time_begin] != 64)
      fail("the timestamps of {} are too short to leave events out",
           in_quotes(source_->file->path()));
    end_packet();
    begin_packet(event, event.time_ns);
    keeps_header = true;
  }
  clock_ = clock;
  in_.position = keeps_header ? event.header_position : event.body_position;
  in_.end = event.end_position;
  in_.steps_left = max_steps_in_event;
  if ((in_.position - out_.position()) % type.max_alignment == 0 &&
      (in_.position | in_.end) % 8 == 0 && out_.position() % 8 == 0)
    return out_.copy_bits(event.packet, in_.position, in_.end);
  in_.slots.resize(std::max<size_t>(in_.slots.size(), type.slots));
  if (keeps_header) out_.copy(stream_->event_header, in_);
  for (const Node* part : {&stream_->event_context, &type.context, &type.fields})
    out_.copy(*part, in_);
}

void StreamCopy::begin_packet(const Record& record, uint64_t time_ns) {
  const std::string_view bytes = source_->bytes;
  const auto packet = read_packet(*source_->trace, bytes, record.packet - bytes.data(), in_);
  if (!packet) fail("the trace has changed while it was being read");
  stream_ = packet->stream;
  in_.position = 0;
  out_.copy(source_->trace->packet_header(), in_);
  out_.copy(stream_->packet_context, in_);
  numbers_.stream_id = stream_->id;
  numbers_.stream_instance_id = packet->roles[slot::stream_instance];
  if (stream_->role_bits[slot::time_begin] != 0)
    numbers_.timestamp_begin = clock_ = stream_->clock.to_cycles(time_ns);
}

void StreamCopy::end_packet_early() {
  if (stream_ != nullptr && !has_sized_packets(*stream_)) return;
  end_packet();
  source_.reset();
}

void StreamCopy::end_packet() {
  if (stream_ == nullptr) return;
  numbers_.timestamp_end = std::max(clock_, uint64_t{numbers_.timestamp_begin});
  numbers_.content_size = out_.position();
  numbers_.packet_size = 8 * out_.bytes().size();
  out_.set(slot::time_begin, numbers_.timestamp_begin);
  out_.set(slot::time_end, numbers_.timestamp_end);
  out_.set(slot::discarded, numbers_.events_discarded);
  out_.set(slot::sequence_number, numbers_.packet_seq_num);
  if (!out_.set(slot::content_size, numbers_.content_size) ||
      !out_.set(slot::packet_size, numbers_.packet_size) ||
      (numbers_.content_size != numbers_.packet_size &&
       stream_->role_bits[slot::content_size] == 0))
    fail("a packet of {} cannot give the size of what is left of it",
         in_quotes(source_->file->path()));
  append_to_file(file_, out_.bytes());
  if (stream_->trace->is_ours()) {
    const fs::path indexes = file_.parent_path() / "index";
    mkdir(indexes.c_str(), 0777);
    append_to_file(indexes / file_.filename() += ".idx",
                   index_entry(numbers_, file_size_, file_size_ == 0));
  }
  file_size_ += out_.bytes().size();
  numbers_.packet_seq_num += 1;
  stream_ = nullptr;
  out_ = {};
}

}  // namespace tracer::ctf
