#pragma once

#include <atomic>
#include <mutex>

#include "consumerd/output_file.h"
#include "lib/ctf/packet_format.h"

namespace tracer::consumerd {

// What the streams of one trace share. Any thread may call it.
class TraceOutput {
 public:
  TraceOutput(OutputFolder folder, const ctf::Uuid& uuid, Fd tap);

  [[nodiscard]] const Fd& tap() const { return tap_; }

  [[nodiscard]] const OutputFolder& folder() const { return folder_; }
  [[nodiscard]] const ctf::Uuid& uuid() const { return uuid_; }
  uint64_t new_stream_instance() { return next_stream_instance_++; }

  // Text that cannot be written now is kept for later.
  void add_metadata(std::string_view text);

  // Throws unless all metadata is on disk. No packet may be written before the text that it needs.
  void require_metadata();

  void note_error(const std::string& error);
  [[nodiscard]] std::string latest_error() const;

 private:
  OutputFolder folder_;
  ctf::Uuid uuid_;
  Fd tap_;
  std::atomic<uint64_t> next_stream_instance_ = 0;
  mutable std::mutex mutex_;
  OutputFile metadata_{folder_, ".", "metadata"};
  std::string unwritten_metadata_;
  std::string latest_error_;
};

}  // namespace tracer::consumerd
