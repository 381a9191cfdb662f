#include "libtracer/library_thread.h"

#include <csignal>

#include "lib/arch/cpu.h"
#include "libtracer/runtime.h"

namespace tracer::library {
namespace {

// pthread_join returns while the kernel is still taking the thread apart.
void wait_for_task_exit(uint32_t id) {
  while (syscall(SYS_tgkill, getpid(), id, 0) == 0) sleep_ns(20 * microsecond);
  // The kernel drops the id and then the group's member under one lock, which this call takes.
  sigset_t ignored;
  sigpending(&ignored);
}

}  // namespace

void* LibraryThread::enter(void* self) {
  auto& thread = *static_cast<LibraryThread*>(self);
  const Locked locked;
  thread.id_ = gettid();
  futex_wake(&thread.id_);
  thread.body_();
  return nullptr;
}

int LibraryThread::start(void (*body)(), size_t stack_size) {
  if (running_) return 0;
  body_ = body;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // A size that the program's threads hardly have. In a forked child glibc then reuses the stack of
  // this very thread, and so has no thread-local storage to allocate or to free.
  pthread_attr_setstacksize(&attributes, stack_size + size_t{3} * getpagesize());
  int error = pthread_create(&handle_, &attributes, enter, this);
  // The program's thread-local storage may not fit in a small stack.
  if (error != 0) error = pthread_create(&handle_, nullptr, enter, this);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  running_ = error == 0;
  // glibc keeps a pointer only to the second entry of a thread's table of local storage. Valgrind
  // reports a possible leak unless something points to the first.
  if (running_) storage_ = arch::dtv_start(handle_);
  return error;
}

void LibraryThread::stop(void (*wake)()) {
  while (stop_requested_) wait_for_progress();  // of another caller
  if (!running_) return;
  wake();
  stop_requested_ = true;
  {
    const Unlocked unlocked;
    pthread_join(handle_, nullptr);
    wait_for_task_exit(id_);
  }
  *this = {};
  notify_progress();
}

void LibraryThread::wait_for_start() {
  while (running_ && id_ == 0) {
    const Unlocked unlocked;
    futex_wait(&id_, 0, never);
  }
}

void LibraryThread::leave() {
  if (!should_run()) return;
  pthread_detach(handle_);
  *this = {};
}

void LibraryThread::signal(int number) const {
  if (running_ && !stop_requested_) pthread_kill(handle_, number);
}

}  // namespace tracer::library
