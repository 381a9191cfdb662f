#include "consumerd/stream.h"

#include <endian.h>
#include <sys/socket.h>

#include "lib/base/error.h"
#include "lib/protocol/tap.h"

namespace tracer::consumerd {
namespace {

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

ring::Batch take_first(ring::Batch& batch, const ring::ShapeTable& shapes) {
  return take_front(batch, shapes, shapes.size_of_first(batch.records));
}

}  // namespace

Stream::Stream(std::shared_ptr<TraceOutput> trace, Options options, uint64_t start_time)
    : trace_(std::move(trace)),
      options_(std::move(options)),
      data_(trace_->folder(), ".", file_name()),
      index_(trace_->folder(), "index", file_name() + ".idx"),
      last_time_(start_time) {
  header_.magic = ctf::packet_magic;
  header_.uuid = trace_->uuid();
  header_.stream_id = options_.stream_class;
  header_.stream_instance_id = options_.instance;
  header_.cpu_id = options_.cpu;
}

Stream::Position Stream::position() const {
  return {last_time_, file_number_,     data_.size(),   index_.size(),
          packets_,   recorded_losses_, tapped_losses_, totals_};
}

void Stream::resume(const Position& position) {
  file_number_ = position.file_number;
  data_.resume(file_name(), position.data_size);
  index_.resume(file_name() + ".idx", data_.size() == 0 ? 0 : position.index_size);
  packets_ = position.packets;
  recorded_losses_ = position.recorded_losses;
  tapped_losses_ = position.tapped_losses;
  totals_ = position.totals;
  if (options_.shapes != nullptr) trace_->count_bytes(totals_.bytes);
}

std::string Stream::file_name() const {
  if (options_.file_size == 0) return options_.name;
  // With the dot, the files of channel "a" cannot have the names of those of channel "a_0".
  return fmt::format("{}.{}", options_.name,
                     options_.file_count == 0 ? file_number_ : file_number_ % options_.file_count);
}

void Stream::make_room(uint64_t packet_size) {
  if (options_.file_size == 0 || data_.size() == 0 ||
      data_.size() + packet_size <= options_.file_size) {
    return;
  }
  ++file_number_;
  const bool replaces = options_.file_count != 0 && file_number_ >= options_.file_count;
  index_.switch_to(file_name() + ".idx", false);
  data_.switch_to(file_name(), false);
  if (before_new_file_) before_new_file_(batch_bytes_);
  index_.switch_to(file_name() + ".idx", replaces);
  data_.switch_to(file_name(), replaces);
}

void Stream::write(const ring::Batch& batch) {
  totals_.lost_events += batch.lost_events;
  totals_.lost_packets += batch.lost_packets;
  totals_.oversized_events += batch.oversized_events;
  totals_.damaged_regions += batch.damaged_regions;
  if (trace_->tap()) return send_to_tap(batch);
  batch_bytes_ = 0;
  ring::Batch rest = batch;
  // Batches are cut so that each file is filled, and none is over its size unless one event is.
  while (options_.file_size != 0 && rest.events != 0) {
    const auto front_for = [&](uint64_t used) {
      return take_front(rest, *options_.shapes->table(),
                        options_.file_size - std::min(options_.file_size, used + sizeof header_));
    };
    if (data_.size() + sizeof header_ + rest.records.size() <= options_.file_size) break;
    ring::Batch front = front_for(data_.size());
    if (front.events == 0) front = front_for(0);
    if (front.events == 0) front = take_first(rest, *options_.shapes->table());
    write_events(front);
  }
  if (rest.events != 0) write_events(rest);
}

void Stream::write_events(const ring::Batch& batch) {
  if (try_packet(batch.records, batch.first_time, batch.last_time)) {
    totals_.events += batch.events;
  } else {
    totals_.lost_events += batch.events;
    totals_.unwritten_events += batch.events;
  }
  batch_bytes_ += batch.records.size();
}

void Stream::send_to_tap(const ring::Batch& batch) {
  TapHeader header{static_cast<uint32_t>(header_.stream_id), header_.cpu_id, batch.events,
                   totals_.lost_events - tapped_losses_, batch.first_time};
  if (header.events == 0 && header.lost_events == 0) return;
  std::array<iovec, 2> parts{
      {{&header, sizeof header}, {const_cast<char*>(batch.records.data()), batch.records.size()}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  if (sendmsg(trace_->tap().get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    totals_.lost_events += batch.events;
    return;
  }
  totals_.events += batch.events;
  tapped_losses_ = totals_.lost_events;
}

// It ends at the last event's time, never at "now": an older record may yet be committed.
void Stream::record_losses() {
  if (losses() != recorded_losses_) try_packet({}, last_time_, last_time_);
}

bool Stream::try_packet(std::string_view records, uint64_t begin, uint64_t end) {
  try {
    trace_->require_metadata();
    // Readers take a loss from the difference between two packets, so the first must count none.
    if (packets_ == 0 && losses() != 0) write_packet({}, last_time_, last_time_, false);
    write_packet(records, begin, end, true);
  } catch (const Error& error) {
    trace_->note_error(error.what());
    return false;
  }
  recorded_losses_ = losses();
  return true;
}

void Stream::write_packet(std::string_view records, uint64_t begin, uint64_t end,
                          bool with_losses) {
  header_.timestamp_begin = begin;
  header_.timestamp_end = end;
  header_.content_size = 8 * (sizeof header_ + records.size());
  header_.packet_size = header_.content_size;
  header_.packet_seq_num = packets_ + (with_losses ? missing_packets() : 0);
  header_.events_discarded = with_losses ? totals_.lost_events : 0;

  make_room(sizeof header_ + records.size());
  const uint64_t offset = data_.size();
  const ctf::IndexHeader index_header{htobe32(ctf::index_magic), htobe32(1), htobe32(1),
                                      htobe32(sizeof(ctf::IndexEntry))};
  const ctf::IndexEntry entry{htobe64(offset),
                              htobe64(header_.packet_size),
                              htobe64(header_.content_size),
                              htobe64(begin),
                              htobe64(end),
                              htobe64(header_.events_discarded),
                              htobe64(header_.stream_id),
                              htobe64(header_.stream_instance_id),
                              htobe64(header_.packet_seq_num)};
  data_.append(bytes_of(header_), records);
  try {
    index_.append(index_.size() == 0 ? bytes_of(index_header) : "", bytes_of(entry));
  } catch (const Error&) {
    data_.truncate(offset);
    throw;
  }
  ++packets_;
  last_time_ = end;
  totals_.bytes += data_.size() - offset;
  if (options_.shapes != nullptr) trace_->count_bytes(data_.size() - offset);
}

}  // namespace tracer::consumerd
