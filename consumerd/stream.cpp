#include "consumerd/stream.h"

#include <endian.h>
#include <sys/socket.h>

#include "lib/base/error.h"

namespace tracer::consumerd {
namespace {

ring::Batch take_first(ring::Batch& batch, const ring::ShapeTable& shapes) {
  return take_front(batch, shapes, shapes.size_of_first(batch.records));
}

}  // namespace

Stream::Stream(std::shared_ptr<TraceOutput> trace, Options options, uint64_t start_time)
    : trace_(std::move(trace)),
      options_(std::move(options)),
      sink_(trace_->sink().open_stream({options_.name, options_.file_size, options_.file_count,
                                        [this] {
                                          in_file_ = {};
                                          if (before_new_file_) before_new_file_(batch_bytes_);
                                        }})),
      last_time_(start_time) {
  header_.magic = ctf::packet_magic;
  header_.uuid = trace_->uuid();
  header_.stream_id = options_.stream_class;
  header_.stream_instance_id = options_.instance;
  header_.cpu_id = options_.cpu;
}

Stream::Position Stream::position() const {
  return {last_time_, sink_->position(), packets_, recorded_, in_file_, totals_};
}

void Stream::resume(const Position& position) {
  sink_->resume(position.sink);
  packets_ = position.packets;
  recorded_ = position.recorded;
  in_file_ = position.in_file;
  totals_ = position.totals;
  if (options_.shapes != nullptr) trace_->count_bytes(totals_.bytes);
}

void Stream::notice_lost_file() {
  if (!sink_->has_lost_file()) return;
  trace_->note_error(fmt::format("the file of stream {} was deleted or cut, so its events are lost",
                                 options_.name));
  const uint64_t events = std::min(in_file_.events, totals_.events);
  totals_.events -= events;
  totals_.bytes -= in_file_.bytes;
  totals_.lost_events += events;
  totals_.unwritten_events += events;
  in_file_ = {};
  recorded_ = {};
  if (totals_.bytes == 0) packets_ = 0;
}

void Stream::copy_to_taps(const ring::Batch& batch, uint64_t packet_number) {
  if (trace_->taps() == nullptr) return;
  header_.timestamp_begin = batch.events != 0 ? batch.first_time : last_time_;
  header_.timestamp_end = batch.events != 0 ? batch.last_time : last_time_;
  header_.packet_seq_num = packet_number;
  trace_->taps()->copy(header_, batch);
}

bool Stream::try_write(const ring::Batch& batch) {
  notice_lost_file();
  if (!try_packet(batch)) return false;
  copy_to_taps(batch, packets_ - 1);
  return true;
}

void Stream::write(const ring::Batch& batch) {
  if (batch.events != 0) notice_lost_file();
  copy_to_taps(batch, packets_ + recorded_.packets);
  totals_.lost_events += batch.lost_events;
  totals_.lost_packets += batch.lost_packets;
  totals_.oversized_events += batch.oversized_events;
  totals_.damaged_regions += batch.damaged_regions;

  batch_bytes_ = 0;
  ring::Batch rest = batch;
  // Batches are cut so that each file is filled, and none is over its size unless one event is.
  while (rest.events != 0 && sizeof header_ + rest.records.size() > sink_->room()) {
    const auto front_for = [&](uint64_t room) {
      return take_front(rest, *options_.shapes->table(), room - std::min(room, sizeof header_));
    };
    ring::Batch front = front_for(sink_->room());
    if (front.events == 0) front = front_for(options_.file_size);
    if (front.events == 0) front = take_first(rest, *options_.shapes->table());
    write_events(front);
  }
  if (rest.events != 0) write_events(rest);
}

void Stream::write_events(const ring::Batch& batch) {
  if (try_packet(batch)) {
    totals_.events += batch.events;
  } else {
    totals_.lost_events += batch.events;
  }
  batch_bytes_ += batch.records.size();
}

// It ends at the last event's time, never at "now": an older record may yet be committed.
void Stream::record_losses(bool is_final) {
  notice_lost_file();
  if (losses() == recorded_ || try_packet({{}, 0, last_time_, last_time_})) return;
  if (is_final && has_failed_) totals_.unplaced_events += unrecorded_events();
}

void Stream::record_unplaced(uint64_t events, uint64_t time) {
  notice_lost_file();
  if (packets_ == 0 && events == 0) try_packet({{}, 0, last_time_, last_time_});
  totals_.lost_events += events;
  if (losses() != recorded_) try_packet({{}, 0, time, time});
}

bool Stream::try_packet(const ring::Batch& batch) {
  has_failed_ = false;
  try {
    if (batch.events == 0 && options_.shapes == nullptr) {
      trace_->require_first_metadata();
    } else {
      trace_->require_metadata();
    }
    // Readers take a loss from the difference between two packets, so the first must count none.
    if (packets_ == 0 && losses() != Losses() &&
        !write_packet({{}, 0, last_time_, last_time_}, false))
      return false;
    if (!write_packet(batch, true)) return false;
  } catch (const Error& error) {
    trace_->note_error(error.what());
    totals_.unwritten_events += batch.events;
    has_failed_ = true;
    return false;
  }
  recorded_ = losses();
  return true;
}

bool Stream::write_packet(const ring::Batch& batch, bool with_losses) {
  header_.timestamp_begin = batch.first_time;
  header_.timestamp_end = batch.last_time;
  header_.content_size = header_.packet_size = 8 * (sizeof header_ + batch.records.size());
  header_.packet_seq_num = packets_ + (with_losses ? losses().packets : 0);
  header_.events_discarded = with_losses ? losses().events : 0;
  const uint64_t size = sink_->write({header_, batch.records, batch.events});
  if (size == 0) return false;
  ++packets_;
  last_time_ = batch.last_time;
  totals_.bytes += size;
  in_file_ = {in_file_.events + batch.events, in_file_.bytes + size};
  if (options_.shapes != nullptr) trace_->count_bytes(size);
  return true;
}

}  // namespace tracer::consumerd
