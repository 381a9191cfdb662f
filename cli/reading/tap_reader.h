#pragma once

#include <array>
#include <map>

#include "lib/base/fd.h"
#include "lib/ctf/read/trace_files.h"
#include "lib/protocol/live_tap.h"

namespace tracer::cli {

// Turns what the consumer writes to a tap back into CTF streams, which lie in memory.
class TapReader {
 public:
  TapReader();

  [[nodiscard]] int fd() const { return file_.get(); }

  // Takes in what has arrived, and warns of what has not. `is_last` says that no more will come.
  void receive(bool is_last);

  // The metadata, and the state that the latest events need.
  [[nodiscard]] ctf::TraceFiles context() const;
  // What the latest receive() brought that begins at `time_ns` or before.
  [[nodiscard]] ctf::TraceFiles arrived_until(uint64_t time_ns) const;
  // All that it still has, after it has dropped what is over by `time_ns`.
  [[nodiscard]] ctf::TraceFiles after(uint64_t time_ns);

  // Whether a packet in a chunk's files has come through the tap too, or has been missed there.
  [[nodiscard]] bool covers(const ctf::PacketHeader& packet) const;

 private:
  struct Piece {
    std::shared_ptr<ctf::MappedFile> packets;
    uint64_t first_time;
    uint64_t last_time;
    bool is_new = true;
  };
  struct Stream {
    ctf::PacketHeader latest{};
    std::string arriving;
    uint64_t first_time = 0;
    std::vector<Piece> pieces;
    // The chunk's UUID and the sequence number there, from which the tap has the stream.
    std::pair<ctf::Uuid, uint64_t> start;
  };
  struct Domain {
    ctf::Uuid uuid{};
    std::string first_metadata;
    std::string declarations;
    std::shared_ptr<ctf::TraceFolder> folder;  // null if the metadata has grown since
    std::map<std::pair<uint32_t, uint64_t>, Stream> streams;  // by class and instance
    // The state stream's pieces of this chunk and the one before, each of which begins with a dump.
    std::array<std::vector<Piece>, 2> state;
    ctf::Uuid state_chunk{};
  };

  void take(const live_tap::Frame& frame, std::string_view body);
  static void add_packet(Domain& domain, const live_tap::Frame& frame, std::string_view records);
  static void seal(Domain& domain);
  static void add_stream(ctf::TraceFiles& files, const Domain& domain,
                         const std::vector<Piece>& pieces, const char* name = "tap");

  Fd file_;
  uint64_t offset_ = 0;
  std::string unparsed_;
  std::array<Domain, 2> domains_;  // the applications', and the kernel's
  uint32_t consumer_pid_ = 0;
  uint64_t missed_events_ = 0;
};

}  // namespace tracer::cli
