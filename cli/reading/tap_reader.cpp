#include "cli/reading/tap_reader.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "cli/output/messages.h"
#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/consumer_report.h"

namespace tracer::cli {
namespace {

using ctf::bytes_of;
using live_tap::Frame;

constexpr std::pair<uint32_t, uint64_t> state_stream{consumer::state_stream_class, 0};

void append_packet(std::string& bytes, ctf::PacketHeader header, std::string_view records) {
  header.content_size = header.packet_size = 8 * (sizeof header + records.size());
  bytes.append(bytes_of(header)).append(records);
}

}  // namespace

TapReader::TapReader() : file_(memfd_create("tracer-tap", MFD_CLOEXEC)) {
  if (!file_) fail_errno("cannot make a tap");
}

void TapReader::receive(bool is_last) {
  const size_t kept = unparsed_.size();
  unparsed_.resize(kept + lseek(fd(), 0, SEEK_END) - offset_);
  const ssize_t size =
      pread(fd(), &unparsed_[kept], unparsed_.size() - kept, static_cast<off_t>(offset_));
  if (size != static_cast<ssize_t>(unparsed_.size() - kept)) fail_errno("cannot read the tap");
  offset_ += size;
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(offset_));

  std::string_view rest = unparsed_;
  const std::string_view magic = bytes_of(live_tap::magic);
  while (rest.size() >= sizeof(Frame) + magic.size()) {
    const auto frame = load_unaligned<Frame>(rest.data());
    const bool begins_well = rest.starts_with(magic) && frame.size < live_tap::max_unread_bytes;
    const bool is_all_there = frame.size <= rest.size() - sizeof frame - magic.size();
    if (begins_well && !is_all_there && !is_last) break;
    if (begins_well && is_all_there && rest.substr(sizeof frame + frame.size).starts_with(magic)) {
      take(frame, rest.substr(sizeof frame, frame.size));
      rest.remove_prefix(sizeof frame + frame.size + magic.size());
    } else {
      // The consumer died in this frame, or had no memory for it. The next one says which.
      rest.remove_prefix(std::min(rest.find(magic, 1), rest.size() - magic.size()));
    }
  }
  std::string(rest).swap(unparsed_);
  std::ranges::for_each(domains_, seal);
  if (missed_events_ == 0) return;
  warn(fmt::format(
      "--follow missed {}, since it was {} behind the session; a session with an output has them",
      counted(std::exchange(missed_events_, 0), "event"), format_size(live_tap::max_unread_bytes)));
}

void TapReader::take(const Frame& frame, std::string_view body) {
  const uint32_t before = std::exchange(consumer_pid_, uint32_t{frame.consumer_pid});
  if (before != 0 && before != consumer_pid_)
    warn("the consumer daemon has been replaced, so --follow may repeat a packet of each CPU");
  Domain& domain = domains_.at(frame.is_kernel);
  if (frame.kind == Frame::Kind::metadata) {
    // It comes again when another follower does. Packets that are kept have the first UUID.
    if (domain.first_metadata.empty()) {
      domain.uuid = frame.packet.uuid;
      domain.first_metadata = body;
    }
    domain.declarations.clear();
  } else if (frame.kind == Frame::Kind::declarations) {
    domain.declarations += body;
    domain.folder.reset();
  } else {
    if (frame.kind == Frame::Kind::missed_packet) missed_events_ += frame.events;
    add_packet(domain, frame, body);
  }
}

// The tap's streams go on through all chunks, so they count their packets and losses themselves.
void TapReader::add_packet(Domain& domain, const Frame& frame, std::string_view records) {
  const ctf::PacketHeader given = frame.packet;
  const std::pair key{uint32_t{given.stream_id}, uint64_t{given.stream_instance_id}};
  const auto [place, is_new] = domain.streams.try_emplace(key);
  Stream& stream = place->second;
  if (is_new) {
    stream.start = {given.uuid, uint64_t{given.packet_seq_num}};
    stream.latest = given;
    stream.latest.uuid = domain.uuid;
    stream.latest.timestamp_end = given.timestamp_begin;
    stream.latest.packet_seq_num = 1;
    stream.latest.events_discarded = 0;
  }
  if (key == state_stream && std::exchange(domain.state_chunk, given.uuid) != given.uuid) {
    seal(domain);
    domain.state = {std::move(domain.state[1]), {}};
  }
  // Each piece begins with an empty copy of the packet before, from which readers count losses.
  if (stream.arriving.empty()) {
    stream.latest.timestamp_begin = stream.latest.timestamp_end;
    append_packet(stream.arriving, stream.latest, {});
    stream.first_time = given.timestamp_begin;
  }
  stream.latest.timestamp_begin = given.timestamp_begin;
  stream.latest.timestamp_end = given.timestamp_end;
  stream.latest.packet_seq_num += 1 + frame.lost_packets;
  stream.latest.events_discarded += frame.lost_events;
  append_packet(stream.arriving, stream.latest, records);
}

void TapReader::seal(Domain& domain) {
  if (!domain.folder && !domain.first_metadata.empty()) {
    domain.folder = std::make_shared<ctf::TraceFolder>("(live)", ctf::ReadOptions(),
                                                       domain.first_metadata + domain.declarations);
  }
  for (auto& [key, stream] : domain.streams) {
    if (stream.arriving.empty()) continue;
    stream.pieces.push_back({ctf::MappedFile::copy_of(std::exchange(stream.arriving, {})),
                             stream.first_time, stream.latest.timestamp_end});
    if (key == state_stream) domain.state[1].push_back(stream.pieces.back());
  }
}

void TapReader::add_stream(ctf::TraceFiles& files, const Domain& domain,
                           const std::vector<Piece>& pieces, const char* name) {
  if (pieces.empty() || !domain.folder) return;
  ctf::StreamFiles& stream = files.streams.emplace_back();
  for (const Piece& piece : pieces) {
    stream.push_back({.folder = domain.folder,
                      .name = name,
                      .size = piece.packets->bytes().size(),
                      .mapped = piece.packets});
  }
}

ctf::TraceFiles TapReader::context() const {
  ctf::TraceFiles files;
  for (const Domain& domain : domains_) {
    if (domain.folder) files.folders.push_back(domain.folder);
    for (const auto& pieces : domain.state) add_stream(files, domain, pieces, "state");
  }
  return files;
}

ctf::TraceFiles TapReader::arrived_until(uint64_t time_ns) const {
  ctf::TraceFiles files;
  for (const Domain& domain : domains_) {
    for (const auto& [key, stream] : domain.streams) {
      std::vector<Piece> pieces = stream.pieces;
      std::erase_if(pieces,
                    [&](auto& piece) { return !piece.is_new || piece.first_time > time_ns; });
      add_stream(files, domain, pieces);
    }
  }
  return files;
}

ctf::TraceFiles TapReader::after(uint64_t time_ns) {
  ctf::TraceFiles files;
  for (Domain& domain : domains_) {
    for (auto& [key, stream] : domain.streams) {
      std::erase_if(stream.pieces, [&](const Piece& piece) { return piece.last_time <= time_ns; });
      for (Piece& piece : stream.pieces) piece.is_new = false;
      add_stream(files, domain, stream.pieces);
    }
  }
  return files;
}

bool TapReader::covers(const ctf::PacketHeader& packet) const {
  const std::pair key{uint32_t{packet.stream_id}, uint64_t{packet.stream_instance_id}};
  const ctf::Uuid chunk = packet.uuid;
  return std::ranges::any_of(domains_, [&](const Domain& domain) {
    const auto stream = domain.streams.find(key);
    return stream != domain.streams.end() && stream->second.start.first == chunk &&
           stream->second.start.second <= packet.packet_seq_num;
  });
}

}  // namespace tracer::cli
