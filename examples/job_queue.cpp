// Two workers count the words of queued texts. The span queue:wait begins in the thread that adds
// a job and ends in the one that takes it.
//
//   tracer record -o trace -u 'queue:*' -- job_queue
//   tracer view trace

#include <condition_variable>
#include <iterator>
#include <mutex>
#include <optional>
#include <queue>
#include <sstream>
#include <string>
#include <thread>

#include <tracer/tracepoint.h>

TRACER_SPAN_EVENT(queue, wait, (u64, jobs_ahead));
TRACER_EVENT(queue, counted, (string, text), (i64, words));

namespace {

template <typename Job>
class Queue {
 public:
  void add(Job job) {
    const std::lock_guard lock(mutex_);
    waiting_.push({std::move(job), TRACER_SPAN_BEGIN(queue, wait, waiting_.size())});
    changed_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  // Empty once the queue is closed and drained.
  std::optional<Job> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return std::nullopt;
    Entry entry = std::move(waiting_.front());
    waiting_.pop();
    TRACER_SPAN_END(queue, wait, entry.span);
    return std::move(entry.job);
  }

 private:
  struct Entry {
    Job job;
    uint64_t span;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::queue<Entry> waiting_;
  bool closed_ = false;
};

void count_words(const std::string& text) {
  TRACER_SPAN(queue, work);
  std::istringstream stream(text);
  const auto words = std::distance(std::istream_iterator<std::string>(stream), {});
  TRACER_EMIT(queue, counted, text, words);
}

}  // namespace

int main() {
  Queue<std::string> texts;
  const auto work = [&texts] {
    while (const auto text = texts.take()) count_words(*text);
  };
  std::thread first(work);
  std::thread second(work);
  for (const char* text : {"one", "two words", "and three more"}) texts.add(text);
  texts.close();
  first.join();
  second.join();
}
