#pragma once

#include <mutex>

#include "consumerd/live_taps.h"
#include "lib/sink/sink.h"

namespace tracer::consumerd {

// What the streams of one chunk or snapshot share. Any thread may call it.
class TraceOutput {
 public:
  // The metadata is `metadata`, and then all that `declarations` has, if that is not null.
  TraceOutput(std::unique_ptr<sink::Sink> sink, const ctf::Uuid& uuid, std::string metadata,
              Declarations* declarations = nullptr, LiveTaps* taps = nullptr, uint64_t number = 0,
              bool resumes = false);

  [[nodiscard]] sink::Sink& sink() const { return *sink_; }
  [[nodiscard]] const ctf::Uuid& uuid() const { return uuid_; }
  [[nodiscard]] uint64_t number() const { return number_; }
  // Whether a consumer that died has written to it.
  [[nodiscard]] bool resumes() const { return resumes_; }

  [[nodiscard]] LiveTaps* taps() const { return taps_; }

  // Text that the sink refuses now is kept for later. Metadata that it has lost is written again.
  void try_metadata();
  // Throws unless the sink has all metadata. No packet may be written before the text that it
  // needs.
  void require_metadata();
  // Throws unless the sink has what a packet without events in a state stream needs.
  void require_first_metadata();
  // What the declarations follow.
  [[nodiscard]] std::string first_metadata();
  void replace_first_metadata(std::string text);

  // The size of the channels' packets. The eventfd is signalled once, when that reaches `bytes`.
  void count_bytes(uint64_t bytes);
  void set_alarm(uint64_t bytes, Fd eventfd);
  [[nodiscard]] uint64_t bytes() const;

  void note_error(const std::string& error);
  // Whether the latest packet failed.
  [[nodiscard]] bool is_failing() const;
  [[nodiscard]] std::string latest_error() const;

 private:
  [[nodiscard]] std::string new_declarations(size_t taken) const;

  const std::unique_ptr<sink::Sink> sink_;
  const ctf::Uuid uuid_;
  Declarations* const declarations_;
  LiveTaps* const taps_;
  const uint64_t number_;
  const bool resumes_;

  // Only this sink's writers take it, and none of them may go on before the metadata is written.
  std::mutex metadata_mutex_;
  std::string first_metadata_;
  bool has_first_metadata_ = false;
  size_t declarations_taken_ = 0;

  mutable std::mutex mutex_;  // guards what follows, and is never held while waiting for the disk
  std::string latest_error_;
  bool is_failing_ = false;
  uint64_t bytes_ = 0;
  uint64_t alarm_bytes_ = 0;
  Fd alarm_;
};

}  // namespace tracer::consumerd
