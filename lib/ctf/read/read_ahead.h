#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "lib/ctf/read/stream_cursor.h"

namespace tracer::ctf {

// Threads that decode several streams at once, a few batches ahead of the one thread that takes
// them. That thread joins in rather than wait, and does all the work if there are no others.
class ReadAhead {
 public:
  using Batch = StreamCursor::Batch;

  // The cursor belongs to whoever has set `is_busy`. The mutex guards the rest.
  struct Queue {
    Queue(const StreamFiles& files, const ReadOptions& options) : cursor(files, options) {}

    StreamCursor cursor;
    std::vector<Batch> ready;
    size_t batch_size = 16;  // it grows, so a short stream costs little memory and starts no thread
    bool is_busy = false;
    bool is_wanted = false;
    bool has_ended = false;
  };

  static constexpr size_t max_batch_size = 2048;

  explicit ReadAhead(unsigned threads) : max_threads_(threads) {}
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  // Replaces `batch` by the stream's next. With more `streams` open, batches are smaller.
  void take(Queue& queue, Batch& batch, size_t streams);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void work();
  // These two unlock meanwhile.
  void fill(Queue& queue, Lock& lock);
  void fill_wanted(Lock& lock);

  const unsigned max_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_batch_;
  std::deque<Queue*> wanted_;
  std::vector<std::vector<Record>> spare_;
  size_t size_limit_ = max_batch_size;
  bool stops_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace tracer::ctf
