#pragma once

#include <filesystem>

#include "lib/ctf/copy/packet_builder.h"
#include "lib/ctf/read/stream_cursor.h"

namespace tracer::ctf {

// Writes some of a stream's records into plain files, which the trace's own metadata describes.
class StreamCopy {
 public:
  // The record lies in `source`, and goes to a file in `folder`. An event may be given a later
  // time.
  void add(const Record& record, const std::shared_ptr<const Source>& source,
           const std::filesystem::path& folder, uint64_t earliest_ns = 0);
  // Frees its memory, unless no other packet could follow.
  void end_packet_early();
  void end_packet();

 private:
  void add_event(const Record& event, uint64_t earliest_ns);
  uint64_t clock_after_header(const Record& event, uint64_t clock);
  bool append_long_header(const Record& event, uint64_t clock);
  void begin_packet(const Record& record, uint64_t time_ns);

  std::shared_ptr<const Source> source_;
  const TraceFolder* folder_ = nullptr;
  std::filesystem::path file_;
  uint64_t file_size_ = 0;

  Decoder in_;
  const StreamClass* stream_ = nullptr;  // while a packet is open
  PacketBuilder out_;
  PacketHeader numbers_{};  // of that packet, in whatever layout it has them
  uint64_t clock_ = 0;
};

}  // namespace tracer::ctf
