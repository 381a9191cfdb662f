#include "sessiond/common/executor.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <span>
#include <thread>

#include "lib/base/file.h"
#include "lib/base/time.h"

namespace tracer::sessiond {
namespace {

std::mutex count_mutex;
std::condition_variable all_done;
size_t unfinished_jobs = 0;

}  // namespace

Worker::~Worker() {
  const std::lock_guard lock(queue_->mutex);
  queue_->is_closed = true;
  queue_->changed.notify_one();
}

void Worker::enqueue(std::function<void()> job) {
  const std::shared_ptr<Queue> queue = queue_;  // the job may destroy this worker
  {
    const std::scoped_lock lock(queue->mutex, count_mutex);
    try {
      if (!queue->has_thread)
        std::thread([queue, name = thread_name_] {
          pthread_setname_np(pthread_self(), name);
          run(*queue);
        }).detach();
    } catch (const std::system_error& error) {
      throw SystemError("cannot start a thread", error.code().value());
    }
    queue->has_thread = true;
    queue->jobs.push_back(std::move(job));
    ++unfinished_jobs;
  }
  queue->changed.notify_one();
}

void Worker::run(Queue& queue) {
  for (;;) {
    std::unique_lock lock(queue.mutex);
    queue.changed.wait(lock, [&] { return !queue.jobs.empty() || queue.is_closed; });
    if (queue.jobs.empty()) return;
    std::function<void()> job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    const std::lock_guard counting(count_mutex);
    if (--unfinished_jobs == 0) all_done.notify_all();
  }
}

void Worker::wait_for_all() {
  std::unique_lock lock(count_mutex);
  all_done.wait(lock, [] { return unfinished_jobs == 0; });
}

EventLoop::EventLoop() : poller_(epoll_create1(EPOLL_CLOEXEC)), posted_(create_eventfd()) {
  if (!watch(posted_.get(), EPOLLIN, 0)) fail_errno("cannot create an epoll");
}

bool EventLoop::watch(int fd, uint32_t events, uint64_t key) {
  epoll_event event{events, {.u64 = key}};
  return epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd, &event) == 0 ||
         (errno == EEXIST && epoll_ctl(poller_.get(), EPOLL_CTL_MOD, fd, &event) == 0);
}

void EventLoop::forget(int fd) { epoll_ctl(poller_.get(), EPOLL_CTL_DEL, fd, nullptr); }

void EventLoop::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  eventfd_write(posted_.get(), 1);
}

void EventLoop::turn(uint64_t deadline, const std::function<void(uint64_t)>& on_ready) {
  const uint64_t left = std::min(deadline - std::min(deadline, monotonic_ns()), 86400 * second);
  std::array<epoll_event, 64> events{};
  const int count =
      epoll_wait(poller_.get(), events.data(), events.size(),
                 deadline == never ? -1 : static_cast<int>((left + millisecond - 1) / millisecond));
  bool has_jobs = false;
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    has_jobs |= event.data.u64 == 0;
    if (event.data.u64 != 0) on_ready(event.data.u64);
  }
  if (!has_jobs) return;
  eventfd_t ignored = 0;
  eventfd_read(posted_.get(), &ignored);
  Jobs jobs;
  {
    const std::lock_guard lock(mutex_);
    jobs.swap(jobs_);
  }
  for (const auto& job : jobs) job();
}

}  // namespace tracer::sessiond
