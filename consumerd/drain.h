#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "consumerd/ring_source.h"
#include "consumerd/stream.h"

namespace tracer::consumerd {

// A thread that moves one set of rings into their stream files. With a thread each, a slow disk
// or a busy channel costs no other channel its events.
class Drain {
 public:
  struct Options {
    uint32_t stream_class = 0;
    std::string file_prefix;
    uint64_t read_timer_ns = 0;
    uint64_t switch_timer_ns = 0;
  };

  Drain(std::unique_ptr<RingSource> source, TraceOutput& trace, const ring::SharedShapes& shapes,
        Options options);
  Drain(const Drain&) = delete;
  Drain& operator=(const Drain&) = delete;
  // Stops the writers and drains what they left.
  ~Drain();

  void set_active(bool active);
  void begin_flush();
  void await_flush();
  [[nodiscard]] Totals totals() const;

 private:
  struct Lane {
    std::unique_ptr<ring::Reader> reader;
    std::unique_ptr<Stream> stream;
  };

  void run();
  void pass(ring::Reach reach);
  void flush();
  void open_new_lanes();
  void sleep(uint64_t switch_at);
  void interrupt(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool awaits_writer() const;

  const std::unique_ptr<RingSource> source_;
  TraceOutput& trace_;
  const ring::SharedShapes& shapes_;
  const Options options_;
  const uint64_t created_;
  std::map<uint32_t, Lane> lanes_;
  std::vector<char> window_;

  mutable std::mutex mutex_;  // guards what follows
  std::condition_variable changed_;
  bool active_ = false;
  bool interrupted_ = false;
  bool ending_ = false;
  uint64_t flushes_asked_ = 0;
  uint64_t flushes_done_ = 0;
  uint64_t damaged_flags_ = 0;
  Totals totals_;

  std::thread thread_;
};

}  // namespace tracer::consumerd
