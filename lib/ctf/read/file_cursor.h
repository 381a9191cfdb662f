#pragma once

#include <optional>
#include <vector>

#include "lib/ctf/read/packet.h"
#include "lib/ctf/read/record.h"

namespace tracer::ctf {

// What one file of a stream hands on to the next.
struct StreamHistory {
  uint64_t clock = 0;
  uint64_t latest_ns = 0;  // of an event
  uint64_t packet_end_ns = 0;
  std::optional<uint64_t> discarded = {};
  std::optional<uint64_t> sequence_number = {};
};

// Reads the records of a run of packets: a stream file, or a frame of a compressed one. After
// damage it warns, and goes on at the next packet.
class FileCursor {
 public:
  // All that it needs to go on from where it is.
  struct Position {
    StreamHistory history = {};
    uint64_t next_offset = 0;
    uint64_t parsed_to = 0;  // where a search for the next packet begins
    uint64_t lost_after_packet = 0;
    bool has_new_packet = false;
    bool is_past_end = false;
    // Only position() fills in these.
    std::optional<uint64_t> packet_offset = {};
    uint64_t packet_size = 0;
    uint64_t bit = 0;
    uint64_t steps_left = 0;
    bool is_in_packet = false;
  };
  // Is told the offset and the damage, and how many records this call of read() has given before.
  using Warn = std::function<void(uint64_t, std::string, size_t)>;

  // `bytes` needs read_slack after it. The trace, the bytes and the options must outlive the
  // cursor.
  FileCursor(const TraceClass& trace, std::string_view bytes, const ReadOptions& options,
             const Origin& origin, Warn warn, const Position& from);

  // Gives how many it has read, which are fewer than `count` only at the end.
  size_t read(Record* records, size_t count);
  [[nodiscard]] Position position() const;

 private:
  bool read_event(Record& record);
  bool advance_slowly(Record& record);
  bool open_packet(Record& record);
  void enter_packet(const Packet& packet);
  void set_clock_from_packet();
  void check_packet_size();
  bool count_losses(Record& record);
  bool offer_loss(Record& record, uint64_t events, uint64_t packets, uint64_t since_ns);

  [[nodiscard]] bool is_repeat(const Packet& packet) const;
  bool prepare(EventClass* type);
  bool accept_unusual_time(uint64_t time);
  bool skip_packet(const std::string& error);
  void leave_packet();
  void warn(uint64_t offset, std::string text) const { warn_(offset, std::move(text), given_); }

  Decoder decoder_;
  const StreamClass* stream_ = nullptr;
  uint64_t event_position_ = 0;
  uint64_t earliest_usual_ns_ = 0;  // the previous event's time, or the options' beginning
  uint64_t end_ns_;
  Origin origin_;
  int32_t cpu_ = -1;
  size_t given_ = 0;

  const TraceClass& trace_;
  std::string_view bytes_;
  const ReadOptions& options_;
  Warn warn_;
  Position at_;
  Packet packet_;
};

}  // namespace tracer::ctf
