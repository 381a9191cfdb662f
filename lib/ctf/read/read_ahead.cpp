#include "lib/ctf/read/read_ahead.h"

namespace tracer::ctf {
namespace {

// A thread is woken only when half of these are used up.
constexpr size_t max_ready = 6;

}  // namespace

ReadAhead::~ReadAhead() {
  {
    const Lock lock(mutex_);
    stops_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ReadAhead::fill(Queue& queue, Lock& lock) {
  Batch batch;
  if (!spare_.empty()) {
    batch.records = std::move(spare_.back());
    spare_.pop_back();
  }
  const size_t size = queue.batch_size;
  queue.is_busy = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    queue.cursor.fill(batch, size);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure) failure_ = failure;
  queue.is_busy = false;
  queue.batch_size = std::min(4 * size, size_limit_);
  queue.has_ended = failure || batch.records.empty();
  queue.ready.push_back(std::move(batch));
  has_batch_.notify_one();
}

void ReadAhead::fill_wanted(Lock& lock) {
  Queue& queue = *wanted_.front();
  wanted_.pop_front();
  if (!queue.is_busy && !queue.has_ended) fill(queue, lock);
  queue.is_wanted = !queue.is_busy && !queue.has_ended && queue.ready.size() < max_ready;
  if (queue.is_wanted) wanted_.push_back(&queue);
}

void ReadAhead::work() {
  for (Lock lock(mutex_); !stops_;) wanted_.empty() ? has_work_.wait(lock) : fill_wanted(lock);
}

void ReadAhead::take(Queue& queue, Batch& batch, size_t streams) {
  constexpr size_t records_in_all = 1U << 16U;
  batch.source.reset();
  Lock lock(mutex_);
  size_limit_ = std::clamp<size_t>(records_in_all / (streams + 1), 16, max_batch_size);
  if (batch.records.capacity() == size_limit_) spare_.push_back(std::move(batch.records));
  const bool is_long = queue.batch_size >= size_limit_ && size_limit_ > 64;
  while (queue.ready.empty()) {
    if (!queue.is_busy) {
      fill(queue, lock);
    } else {
      wanted_.empty() ? has_batch_.wait(lock) : fill_wanted(lock);
    }
  }
  if (failure_) std::rethrow_exception(failure_);
  batch = std::move(queue.ready.front());
  queue.ready.erase(queue.ready.begin());
  if (max_threads_ == 0 || !is_long || queue.is_wanted || queue.has_ended ||
      queue.ready.size() > max_ready / 2)
    return;
  queue.is_wanted = true;
  wanted_.push_back(&queue);
  if (threads_.size() < std::min<size_t>(max_threads_, streams + 1))
    threads_.emplace_back(&ReadAhead::work, this);
  has_work_.notify_one();
}

}  // namespace tracer::ctf
