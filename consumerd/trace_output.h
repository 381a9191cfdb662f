#pragma once

#include <mutex>

#include "consumerd/output_file.h"
#include "lib/ctf/model/packet_format.h"

namespace tracer::consumerd {

// What the streams of one chunk or snapshot share. Any thread may call it.
class TraceOutput {
 public:
  TraceOutput(OutputFolder folder, const ctf::Uuid& uuid, std::string metadata, Fd tap = {},
              uint64_t number = 0);

  [[nodiscard]] const Fd& tap() const { return tap_; }

  [[nodiscard]] const OutputFolder& folder() const { return folder_; }
  [[nodiscard]] const ctf::Uuid& uuid() const { return uuid_; }
  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] bool may_have_remains() const { return folder_.may_have_remains; }

  // Text that cannot be written now is kept for later.
  void add_metadata(std::string_view text);

  // Throws unless all metadata is on disk. No packet may be written before the text that it needs.
  void require_metadata();

  // The size of the channels' packets. The eventfd is signalled once, when that reaches `bytes`.
  void count_bytes(uint64_t bytes);
  void set_alarm(uint64_t bytes, Fd eventfd);
  [[nodiscard]] uint64_t bytes() const;

  void note_error(const std::string& error);
  // Whether the latest packet failed.
  [[nodiscard]] bool is_failing() const;
  [[nodiscard]] std::string latest_error() const;

 private:
  OutputFolder folder_;
  ctf::Uuid uuid_;
  Fd tap_;
  uint64_t number_;
  std::mutex metadata_mutex_;
  OutputFile metadata_{folder_, ".", "metadata"};
  std::string unwritten_metadata_;

  mutable std::mutex mutex_;  // guards what follows, and is never held while waiting for the disk
  std::string latest_error_;
  bool is_failing_ = false;
  uint64_t bytes_ = 0;
  uint64_t alarm_bytes_ = 0;
  Fd alarm_;
};

}  // namespace tracer::consumerd
