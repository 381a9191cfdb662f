#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>

#include "lib/base/error.h"
#include "lib/base/fd.h"

namespace tracer::sessiond {

template <typename T>
using Future = std::shared_future<T>;

template <typename T>
bool is_ready(const Future<T>& future, uint64_t timeout_ns = 0) {
  return future.wait_for(std::chrono::nanoseconds(timeout_ns)) == std::future_status::ready;
}

// Waits for it. An error is copied, so that no two threads share an exception.
template <typename T>
T result_of(const Future<T>& future) {
  try {
    return future.get();
  } catch (const UsageError& error) {
    throw UsageError(error.what());
  } catch (const std::exception& error) {
    throw Error(error.what());
  }
}

// Runs jobs one at a time, in the order in which any threads posted them. What only its jobs
// touch needs no lock.
class Executor {
 public:
  virtual ~Executor() = default;

  template <typename Job>
  Future<std::invoke_result_t<Job>> post(Job job) {
    using Result = std::invoke_result_t<Job>;
    // The task does not own the job, or a future that is kept would keep all that the job holds.
    auto task =
        std::make_shared<std::packaged_task<Result(Job&)>>([](Job& posted) { return posted(); });
    Future<Result> future = task->get_future();
    enqueue([task, job = std::move(job)]() mutable { (*task)(job); });
    return future;
  }

  // Not from one of its own jobs.
  template <typename Job>
  auto call(Job job) {
    return result_of(post(std::move(job)));
  }

 protected:
  using Jobs = std::deque<std::function<void()>>;
  virtual void enqueue(std::function<void()> job) = 0;
};

// For jobs that may block. Its thread starts with the first job, and finishes the jobs that outlive
// the worker.
class Worker final : public Executor {
 public:
  explicit Worker(const char* thread_name) : thread_name_(thread_name) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() override;

  // Until no worker of the process has a job.
  static void wait_for_all();

 private:
  struct Queue {
    std::mutex mutex;
    Jobs jobs;
    std::condition_variable changed;
    bool has_thread = false;
    bool is_closed = false;
  };

  void enqueue(std::function<void()> job) override;
  static void run(Queue& queue);

  const char* thread_name_;
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
};

// For a thread that also waits on descriptors. Its jobs must not block.
class EventLoop final : public Executor {
 public:
  EventLoop();

  // Adds the descriptor, or changes its events. `key` is not 0. False, with errno, on failure.
  bool watch(int fd, uint32_t events, uint64_t key);
  void forget(int fd);

  // Waits until a job or a descriptor is ready, or until `deadline` on the monotonic clock. Runs
  // the jobs, and calls `on_ready` with the keys.
  void turn(uint64_t deadline, const std::function<void(uint64_t key)>& on_ready);

 private:
  void enqueue(std::function<void()> job) override;

  Fd poller_;
  Fd posted_;  // an eventfd
  std::mutex mutex_;
  Jobs jobs_;
};

constexpr uint64_t never = UINT64_MAX;  // as a deadline

}  // namespace tracer::sessiond
