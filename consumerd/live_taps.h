#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "consumerd/declarations.h"
#include "lib/protocol/live_tap.h"
#include "lib/ring/reader.h"

namespace tracer::consumerd {

// Copies a trace, through all its chunks, to those who follow it. Any thread may call it.
class LiveTaps {
 public:
  explicit LiveTaps(Declarations& declarations) : declarations_(declarations) {}

  // `metadata` is what the declarations follow.
  void set(std::vector<Fd> files, bool is_kernel, const ctf::Uuid& uuid, std::string metadata);
  void copy(const ctf::PacketHeader& header, const ring::Batch& batch);

 private:
  struct Tap {
    Fd file;
    bool has_metadata = false;
    size_t declarations_sent = 0;
  };

  bool describe(Tap& tap);

  Declarations& declarations_;
  std::atomic<bool> has_any_ = false;
  std::mutex mutex_;  // guards what follows, and is held only while writing to memory
  std::vector<Tap> taps_;
  live_tap::Frame common_;
  std::string metadata_;
};

}  // namespace tracer::consumerd
