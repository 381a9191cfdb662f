#include "consumerd/live_taps.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include <array>

namespace tracer::consumerd {
namespace {

using live_tap::Frame;

bool append(const Fd& file, Frame frame, Frame::Kind kind, std::string_view body) {
  frame.kind = kind;
  frame.size = body.size();
  uint64_t end = live_tap::magic;
  const std::array<iovec, 3> parts{
      {{&frame, sizeof frame}, {const_cast<char*>(body.data()), body.size()}, {&end, sizeof end}}};
  return pwritev2(file.get(), parts.data(), parts.size(), 0, RWF_APPEND) ==
         static_cast<ssize_t>(sizeof frame + body.size() + sizeof end);
}

uint64_t unread_bytes(const Fd& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return status.st_blocks * 512;
}

}  // namespace

void LiveTaps::set(std::vector<Fd> files, bool is_kernel, const ctf::Uuid& uuid,
                   std::string metadata) {
  const std::lock_guard lock(mutex_);
  common_.is_kernel = is_kernel ? 1 : 0;
  common_.consumer_pid = getpid();
  common_.packet.uuid = uuid;
  metadata_ = std::move(metadata);
  taps_.clear();
  for (Fd& file : files) describe(taps_.emplace_back(Tap{std::move(file)}));
  has_any_ = !taps_.empty();
}

bool LiveTaps::describe(Tap& tap) {
  if (!tap.has_metadata)
    tap.has_metadata = append(tap.file, common_, Frame::Kind::metadata, metadata_);
  const std::string added = declarations_.metadata_from(tap.declarations_sent);
  if (!tap.has_metadata ||
      (!added.empty() && !append(tap.file, common_, Frame::Kind::declarations, added)))
    return false;
  tap.declarations_sent += added.size();
  return true;
}

void LiveTaps::copy(const ctf::PacketHeader& header, const ring::Batch& batch) {
  const uint64_t lost_packets = batch.lost_packets + batch.damaged_regions;
  if (!has_any_ || (batch.events | batch.lost_events | lost_packets) == 0) return;
  const std::lock_guard lock(mutex_);
  Frame frame = common_;
  frame.events = batch.events;
  frame.lost_events = batch.lost_events;
  frame.lost_packets = lost_packets;
  frame.packet = header;
  for (Tap& tap : taps_) {
    if (unread_bytes(tap.file) > live_tap::max_unread_bytes || !describe(tap) ||
        !append(tap.file, frame, Frame::Kind::packet, batch.records))
      append(tap.file, frame, Frame::Kind::missed_packet, {});
  }
}

}  // namespace tracer::consumerd
