#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "consumerd/checkpointed_stream.h"
#include "consumerd/ring_source.h"

namespace tracer::consumerd {

// A thread that moves one set of rings into their streams. With a thread each, a slow disk
// or a busy channel costs no other channel its events.
class Drain {
 public:
  struct Options {
    Stream::Options stream;  // each ring adds its CPU, and an ending to the name
    uint64_t read_timer_ns = 0;
    uint64_t switch_timer_ns = 0;
    uint64_t created = 0;

    bool writers_wait = false;
  };

  Drain(std::unique_ptr<RingSource> source, std::shared_ptr<TraceOutput> trace,
        std::unique_ptr<Journal> journal, Options options);
  Drain(const Drain&) = delete;
  Drain& operator=(const Drain&) = delete;
  // Stops the writers and drains what they left.
  ~Drain();

  // Has the thread look at the RingSwitch again.
  void wake();
  // With `next`, the flush ends the chunk, and all that it leaves in the rings goes there.
  // Stream::record_losses explains `is_final`.
  void begin_flush(bool is_final, std::shared_ptr<TraceOutput> next = nullptr,
                   bool forgets_totals = false);
  void await_flush();
  // Stops the writers for good, and does not wait. Returns whether all is drained.
  bool retire();
  [[nodiscard]] const RingSource& source() const { return *source_; }
  [[nodiscard]] Totals totals() const;

 private:
  void run();
  void pass(ring::Reach reach);
  void flush(ring::Reach last_reach, bool is_final);
  void switch_chunk(std::shared_ptr<TraceOutput> next, bool forgets_totals);
  void publish_totals();
  void open_new_streams();
  void sleep(uint64_t switch_at);
  void stop_writers();
  [[nodiscard]] bool awaits_writer() const;

  const std::unique_ptr<RingSource> source_;
  std::shared_ptr<TraceOutput> trace_;
  const Options options_;
  const std::unique_ptr<Journal> journal_;
  std::map<uint32_t, CheckpointedStream> streams_;
  std::vector<char> window_;
  bool retired_ = false;

  mutable std::mutex mutex_;  // guards what follows
  std::condition_variable changed_;

  bool interrupted_ = false;
  bool ending_ = false;

  uint64_t flushes_requested_ = 0;
  uint64_t flushes_done_ = 0;
  std::shared_ptr<TraceOutput> next_chunk_;
  bool forgets_totals_ = false;
  bool is_final_ = false;

  Totals totals_;

  std::thread thread_;
};

}  // namespace tracer::consumerd
