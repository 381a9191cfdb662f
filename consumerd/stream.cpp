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

}  // namespace

Stream::Stream(TraceOutput& trace, uint32_t stream_class, const std::string& name, uint32_t cpu,
               uint64_t start_time)
    : trace_(trace),
      data_(trace.folder(), ".", name),
      index_(trace.folder(), "index", name + ".idx"),
      last_time_(start_time) {
  header_.magic = ctf::packet_magic;
  header_.uuid = trace.uuid();
  header_.stream_id = stream_class;
  header_.stream_instance_id = trace.new_stream_instance();
  header_.cpu_id = cpu;
}

void Stream::write(const ring::Batch& batch) {
  totals_.lost_events += batch.lost_events;
  totals_.lost_packets += batch.lost_packets;
  totals_.oversized_events += batch.oversized_events;
  totals_.damaged_regions += batch.damaged_regions;
  if (trace_.tap()) return send_to_tap(batch);
  if (batch.events == 0) return;
  if (try_packet(batch.records, batch.first_time, batch.last_time)) {
    totals_.events += batch.events;
  } else {
    totals_.lost_events += batch.events;
    totals_.unwritten_events += batch.events;
  }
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
  if (sendmsg(trace_.tap().get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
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
    trace_.require_metadata();
    // Readers take a loss from the difference between two packets, so the first must count none.
    if (packets_ == 0 && losses() != 0) write_packet({}, last_time_, last_time_, false);
    write_packet(records, begin, end, true);
  } catch (const Error& error) {
    trace_.note_error(error.what());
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
  totals_.bytes = data_.size();
}

}  // namespace tracer::consumerd
