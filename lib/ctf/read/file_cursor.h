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

// Reads the records of one stream file. After damage it warns, and goes on at the next packet.
class FileCursor {
 public:
  // `bytes` needs read_slack after it. All must outlive the cursor.
  FileCursor(const TraceClass& trace, std::string_view bytes, std::string path,
             const ReadOptions& options, const Origin& origin = {},
             const StreamHistory& history = {});

  // Before the first advance(): skips what the index has as over before the options' beginning.
  void seek(std::string_view index, const std::string& index_path);

  // False at the end.
  [[gnu::always_inline]] bool advance() {
    return (decoder_.position < decoder_.end && read_event()) || advance_slowly();
  }

  [[nodiscard]] const Record& record() const { return record_; }
  // Of an event. They hold until the cursor advances.
  Contents contents(std::vector<Value>& storage);

  [[nodiscard]] uint64_t offset() const { return next_offset_; }
  [[nodiscard]] StreamHistory history() const;

 private:
  bool read_event();
  bool advance_slowly();
  bool open_packet();
  void set_clock_from_packet();
  void check_packet_size();
  bool count_losses();
  bool offer_loss(uint64_t events, uint64_t packets, uint64_t since_ns);

  [[nodiscard]] bool is_repeat(const Packet& packet) const;
  bool prepare(EventClass* type);
  bool accept_unusual_time();
  bool skip_packet(const std::string& error);
  void leave_packet();
  void warn(uint64_t offset, std::string text) const;

  Decoder decoder_;
  Record record_;
  const StreamClass* stream_ = nullptr;
  uint64_t event_position_ = 0;
  uint64_t body_position_ = 0;
  uint64_t earliest_usual_ns_ = 0;  // the previous event's time, or the options' beginning
  uint64_t end_ns_;
  ClockTransform transform_;

  const TraceClass& trace_;
  std::string_view bytes_;
  std::string path_;
  const ReadOptions& options_;
  StreamHistory history_;
  bool counts_loss_before_;
  uint64_t lost_after_packet_ = 0;
  Packet packet_;
  uint64_t next_offset_ = 0;
  uint64_t parsed_to_ = 0;  // where a search for the next packet begins
  bool has_new_packet_ = false;
  bool is_past_end_ = false;
};

}  // namespace tracer::ctf
