#pragma once

// The library's second thread, for what needs the program's descriptors: running its state-dump
// callbacks, and calling exit() when its last thread has ended. Callers hold the lock.

#include <cstddef>

namespace tracer::library {

// Does nothing unless there is such work. The helper must not call this, or the worker would share
// its private descriptors.
// Returns 0 or an error number.
int start_worker();
// Releases the lock while it waits.
void stop_worker();

// The library's threads must not keep the process alive. Once the calling thread has ended, the
// worker polls for the end of the program's last thread.
void watch_this_thread();

// The C library may allocate a thread's slot for the watch. This does so before a fork, because
// in the child another thread may have left the allocator locked.
void prepare_to_watch_this_thread();

// The threads that the library did not start, with an ended main thread. 0 without /proc.
size_t count_other_threads();

}  // namespace tracer::library
